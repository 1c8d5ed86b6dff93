// A crash's signature: its kind, and a few of the program's own functions. It holds no address,
// line or byte of input, so that every crash of one bug has the same.
#ifndef SYMBOLIZE_SIGNATURE_H
#define SYMBOLIZE_SIGNATURE_H

#include "symbolize/system_code.h"

#include <stddef.h>
#include <stdint.h>

// The kinds for which it is not the innermost calls that count.
#define SIGNATURE_SMASH "stack-smash"         // only the first of `calls`: the buffer's owner
#define SIGNATURE_EXHAUSTED "stack-exhausted" // the functions that recur, if any do

enum {
  SIGNATURE_DEPTH = 512 // of the calls that are looked at
};

struct signature_call {
  struct code_name name;
  bool has_offset;
  uint64_t offset; // of the function in its module, for when it has no name
  bool gap_before;
};

// The functions and modules that a user wants passed over, as patterns for code_matches.
struct ignore_list {
  const char *const *patterns;
  size_t count;
};

struct signature {
  char *text;        // "KIND in INNER < OUTER", from malloc; NULL if memory runs out
  bool is_named;     // no function had to be given by its offset
  size_t first_call; // the index of the one that the text names first; 0 if it names none
};

// The calls run from the innermost that matters out. `exception` is the type of one that was not
// caught, or NULL.
struct signature signature_make(const char *kind, const char *exception,
                                const struct signature_call *calls, size_t count,
                                struct ignore_list ignored);

#endif

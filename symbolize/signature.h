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

// "KIND in INNER < OUTER", from malloc; or NULL. The calls run from the innermost that matters out.
// `*is_named` says that no function had to be given by its offset.
char *signature_make(const char *kind, const struct signature_call *calls, size_t count,
                     bool *is_named);

#endif

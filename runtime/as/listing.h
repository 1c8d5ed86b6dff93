/* A file of assembly from GCC or Clang, sorted into functions, instructions and labels. */
#ifndef SHSTK_AS_LISTING_H
#define SHSTK_AS_LISTING_H

#include <stddef.h>

#include "runtime/as/machine.h"

/* A stretch of a function with unwind rules of its own. Rarely used code may have a second one. */
struct part {
  size_t end_line;
  const struct frame_rules *last_rules;
};

/* An instruction with its prefixes, or a whole asm statement. */
struct instruction {
  size_t first_line, line;
  size_t entered_line; /* of the first label before it that a jump may name */
  size_t part;
  const struct frame_rules *rules;
  struct effects effects;
  bool is_asm;
  bool is_glued;     /* to the one before: nothing may come between them */
  bool has_table;    /* a jump table follows it */
  bool is_tail_call; /* the compiler's comment says so */
  bool in_table;     /* a jump table leads here */
  bool is_base;      /* the large code model finds the GOT from its address */
  bool is_taken;     /* its address is used in some other way */
};

struct function {
  const char *name;
  const char *location; /* its first .loc directive, or null */
  size_t first, end;    /* its instructions */
  bool has_handlers;    /* for exceptions */
  bool has_odd_rules;
  bool is_exempt;       /* by SHSTK_UNINSTRUMENTED, its convention, or for want of unwind rules */
  register_set changes; /* what its callers may not keep values in, once that is known */
};

struct label {
  const char *name;
  size_t function, instruction;
};

struct listing {
  char **lines;
  size_t line_count;
  struct instruction *instructions;
  size_t instruction_count;
  struct function *functions;
  size_t function_count;
  struct part *parts;
  size_t part_count;
  struct label *labels; /* those in functions, by name */
  size_t label_count;
  bool by_gcc, by_clang;
  bool marks_tail_calls;
  bool has_other_syntax;
  bool uses_scalable_vectors;
};

/* Cuts `text` into lines, in place. */
struct listing listing_read(char *text);

const struct label *listing_find_label(const struct listing *listing, const char *name);

/* The label, if it is this function's and is not where calls enter it. `name` may be null. */
const struct label *listing_inner_label(const struct listing *listing,
                                        const struct function *function, const char *name);

/* Moves the function's `first` past what must open it. */
void listing_skip_fillers(const struct listing *listing, struct function *function);

#endif

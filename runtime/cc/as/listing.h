/* A file of assembly from GCC or Clang, sorted into functions, instructions and labels. */
#ifndef RUNTIME_CC_AS_LISTING_H
#define RUNTIME_CC_AS_LISTING_H

#include <stddef.h>

#include "runtime/abi/coverage.h"
#include "runtime/cc/as/machine.h"
#include "runtime/cc/as/sections.h"

/* A stretch of a function from .cfi_startproc to .cfi_endproc. Cold code may form a second part. */
struct part {
  struct section *section;
  size_t start_line, end_line;
  const struct frame_rules *last_rules;
  bool ends_with_call;
};

/* An instruction with its prefixes, or a whole asm statement. */
struct instruction {
  size_t first_line, line;
  size_t last_line;    /* of what stays right after it, such as a barrier to speculation */
  size_t entered_line; /* of the first label before it that code may come to, or first_line */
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

static inline bool instruction_has_label(const struct instruction *instruction) {
  return instruction->entered_line != instruction->first_line;
}

struct function {
  const char *name;
  struct section *section;
  size_t line;
  const char *location; /* its first .loc directive, or null */
  size_t first, end;    /* its instructions */
  size_t first_part, end_part;
  bool has_handlers;      /* for exceptions */
  bool has_odd_rules;     /* it has CFI that rules_write cannot reproduce */
  bool has_loose_table;   /* a jump table of its own that follows no jump */
  enum coverage coverage; /* why it gets no gates, if reading has shown a reason */
};

struct label {
  const char *name;
  size_t line, function, instruction;
};

struct listing {
  char **lines;
  size_t line_count;
  const char *source; /* the name of the file that was compiled, or null */
  struct instruction *instructions;
  size_t instruction_count;
  struct function *functions;
  size_t function_count;
  struct part *parts;
  size_t part_count;
  struct label *labels; /* those inside parts, by name */
  size_t label_count;
  bool comments_on_tail_calls;
  bool has_other_syntax;
  bool uses_scalable_vectors;
};

/* Cuts `text` into lines, in place. */
struct listing listing_read(char *text);

/* Returns the label if it lies inside this function, and so past where calls enter. `name` may be
 * null. */
const struct label *listing_inner_label(const struct listing *listing,
                                        const struct function *function, const char *name);

/* Whether the compiler wrote none of the function's instructions from its source. */
bool listing_is_naked(const struct listing *listing, const struct function *function);

#endif

/* Reading and writing a function's call frame information (CFI), as .cfi directives. */
#ifndef RUNTIME_CC_AS_CFI_H
#define RUNTIME_CC_AS_CFI_H

#include <stdio.h>

#include "runtime/cc/as/machine.h"

struct cfi_reader {
  const struct frame_rules *now; /* never changed, so instructions can share it */
  const struct frame_rules **remembered;
  size_t remembered_count;
};

/* Applies a directive to the reader's state. Returns false if rules_write could not bring back the
 * state after this directive. */
bool cfi_follow(struct cfi_reader *reader, const char *directive);

bool rules_same_frame(const struct frame_rules *one, const struct frame_rules *other);

/* Writes the directives that lead from one state to another. */
void rules_write(FILE *out, const struct frame_rules *from, const struct frame_rules *to);

#endif

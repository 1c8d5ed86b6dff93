/* The code that pushes a function's entry, or checks and pops it. It changes x30, which is in its
 * slot, and x16 and x17. No calling convention passes or keeps a value in those two, for the linker
 * may send any call through a veneer that changes them. It leaves the flags alone. */
#ifndef RUNTIME_CC_AARCH64_GATES_H
#define RUNTIME_CC_AARCH64_GATES_H

#include <stdio.h>

#include "runtime/cc/as/machine.h"

#define LONGEST_GATE_BYTES 144
/* An instruction can add no more than 4,095 to the stack pointer. */
#define HIGHEST_SLOT 4064

struct gate {
  bool pushes;
  bool keeps_scratch; /* the function may have values in x16 and x17 */
  bool is_signed;     /* the address in the slot may be */
  bool keeps_scalable_vectors;
  bool trashes; /* x16 and x17, whichever path it takes */
  unsigned number;
  const struct frame_rules *rules;
  long slot; /* from the stack pointer */
};

void gate_write(FILE *out, const struct gate *gate);

#endif

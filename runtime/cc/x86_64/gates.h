/* The code that pushes a function's entry, or checks and pops it. */
#ifndef RUNTIME_CC_X86_64_GATES_H
#define RUNTIME_CC_X86_64_GATES_H

#include <stdio.h>

#include "runtime/cc/as/machine.h"

/* Where a function pushes its entry, or checks and pops it. */
struct gate {
  bool pushes;
  bool is_rare; /* so it should be small rather than fast */
  bool trashes; /* all that it takes to be free */
  unsigned number;
  const struct frame_rules *rules;
  register_set free;
};

/* Whether a gate can find the return address by these rules. */
bool machine_can_find_slot(const struct frame_rules *rules);

/* Writes a gate. Returns whether it needs a stub: the way to the slow path, which may stand
 * anywhere in the function. */
bool machine_write_gate(FILE *out, const struct gate *gate);
void machine_write_stub(FILE *out, const struct gate *gate);

void machine_write_jump(FILE *out, const char *label);

#endif

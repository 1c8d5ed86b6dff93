/* The code that pushes a function's entry, or checks and pops it. */
#ifndef RUNTIME_CC_X86_64_GATES_H
#define RUNTIME_CC_X86_64_GATES_H

#include <stdio.h>

#include "runtime/cc/x86_64/graph.h"

struct gate {
  bool pushes;
  bool is_rare; /* so it only calls its hook, which is smaller and slower, and it has no stub */
  bool trashes; /* it overwrites all that it takes to be dead, as a test of that */
  unsigned number;
  const struct frame_rules *rules; /* where it ends */
  struct scratch scratch;
  int pops_after; /* how many of the function's pops lie between its code and its end */
};

/* Whether a gate can find the return address by this CFI. */
bool gate_can_find_slot(const struct frame_rules *rules);

/* For choosing between places: what a gate must do there beyond the least, in rough instructions.
 */
int gate_cost(bool pushes, struct scratch scratch, const struct frame_rules *rules);

void gate_write(FILE *out, const struct gate *gate);
void gate_write_end(FILE *out, const struct gate *gate);

/* A stub is where a gate goes when it cannot finish. It calls the hook, and jumps to the gate's
 * end. It may stand anywhere in the function. Copies of the pops go between its two halves. */
void gate_open_stub(FILE *out, const struct gate *gate);
void gate_close_stub(FILE *out, const struct gate *gate);

#endif

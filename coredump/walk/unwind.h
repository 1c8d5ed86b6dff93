// Ordinary unwinding, which believes the stack. It stops at the first word that cannot be a return
// address, and guesses nothing.
#ifndef COREDUMP_WALK_UNWIND_H
#define COREDUMP_WALK_UNWIND_H

#include "coredump/walk/step.h"

enum unwind_result {
  UNWOUND,
  UNWIND_OUTERMOST,
  UNWIND_NO_RULES,
  UNWIND_UNREADABLE,
  UNWIND_BAD_ADDRESS,
  UNWIND_BAD_CONTEXT,
  UNWIND_LOOP,
  UNWIND_LIMIT,
};

// The stretches of stack that a walk has covered, so that it cannot go round in circles.
struct unwinder {
  struct range covered[16];
  size_t count;
};

// The site for a return address. It is an exact one if the address is a signal trampoline's.
struct site *unwind_return_site(struct engine *engine, uint64_t pc);

// Adds the frame that a step returns to, with that site.
struct frame *unwind_add_caller(struct engine *engine, struct trace *trace, const struct step *step,
                                uint64_t pc, enum shstk_source source);

// One step by the CFI, or by the machine code where that is the better witness.
bool unwind_step(struct engine *engine, struct site *site, const struct registers *registers,
                 struct step *step);

// One step as a debugger would take it: by the CFI alone, even if that is stale, and with no doubt
// of what it finds. Changes the registers to the caller's, and returns its site, or NULL at the
// end.
struct site *unwind_naively(struct engine *engine, struct site *site, struct registers *registers);

// Adds the caller of the trace's last frame, whose registers must be set.
enum unwind_result unwind_once(struct unwinder *unwinder, struct engine *engine,
                               struct trace *trace);

#endif

/* A walk of the ordinary stack by its CFI, held to a software stack's entries.
 *
 * The walk finds the frames of uninstrumented code, and passes by the entries that are dead or are
 * another fiber's, for it never comes to their slots. The entries put right a return address that
 * has been overwritten, and say where to go on if the walk fails. */
#ifndef RUNTIME_LIB_TRACE_TRACER_H
#define RUNTIME_LIB_TRACE_TRACER_H

#include "runtime/lib/stacks/soft.h"
#include "runtime/lib/trace/frames.h"

struct tracer {
  struct soft_stack *stack;
  struct walk *walk;
  struct frames *frames;
  soft_entry *top; /* the entries from here on have been dealt with */
  unsigned gap_count;
  bool uses_memo;
  bool notes_lengths; /* for each entry that could be tagged, the number of frames before its own */
};

/* Adds the callers of the walk's frame, until the list is full. If it uses the memo, it stops short
 * of the first live entry that is tagged, and returns that. Otherwise it returns null. */
soft_entry *shstk_tracer_run(struct tracer *tracer);

#endif

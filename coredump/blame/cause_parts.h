// The tests for each kind of cause. Each fills in the cause only where it returns true.
#ifndef COREDUMP_BLAME_CAUSE_PARTS_H
#define COREDUMP_BLAME_CAUSE_PARTS_H

#include "coredump/blame/cause.h"

// An exception of the processor, and the thread's state when it struck.
struct fault {
  enum trap trap;
  struct registers registers;
  uint64_t thread_pointer;
  uint64_t address; // for a page fault
};

bool cause_is_abort_message(struct engine *engine, const struct trace *trace,
                            struct crash_cause *cause);

bool cause_is_uncaught_exception(struct engine *engine, const struct trace *trace,
                                 struct crash_cause *cause);

// For a page fault on this access.
bool cause_is_stack_exhaustion(struct engine *engine, const struct trace *trace,
                               const struct fault *fault, const struct memory_access *access,
                               struct crash_cause *cause);

// For a fault on fetching an instruction: finds the branch that led there, where it can.
void cause_find_branch(struct engine *engine, const struct fault *fault, struct crash_cause *cause);

#endif

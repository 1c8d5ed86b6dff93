/* Traces from a software stack. All of it is safe in a handler. */
#ifndef RUNTIME_LIB_TRACE_SOFTWARE_H
#define RUNTIME_LIB_TRACE_SOFTWARE_H

#include "runtime/lib/stacks/soft.h"
#include "runtime/lib/trace/frames.h"

/* Adds the callers of the walk's frame, by the stack that the thread is on. */
void shstk_soft_trace(const struct walk *walk, struct frames *frames);

/* The same by the entries alone, for where CFI cannot be had. */
void shstk_soft_trace_entries(const struct soft_stack *stack, uintptr_t sp, struct frames *frames);

#endif

/* The calling thread's trace, from a shadow stack of either kind. It lists what backtrace(3) would
 * on a sound stack. All of it is safe in a handler. */
#ifndef RUNTIME_LIB_TRACE_TRACE_H
#define RUNTIME_LIB_TRACE_TRACE_H

#include "runtime/lib/trace/frames.h"

/* Where a function returns to. `sp` is as for ARCH_CALLER_SP. */
struct caller {
  uintptr_t pc, sp;
};

/* That of the function that uses this. */
#define CALLER() ((struct caller){(uintptr_t)__builtin_return_address(0), ARCH_CALLER_SP()})

/* Adds the caller's address, and its callers'. Returns false, and adds none, if the thread has no
 * shadow stack. */
bool shstk_trace_from(struct caller caller, struct frames *frames);

/* The same from the place where the innermost signal struck, which is added in any case. If that is
 * in a hook, the trace starts at the function that called the hook. */
bool shstk_trace_interrupted(const ucontext_t *context, struct frames *frames);

/* shstk_capture, for a caller that is not its own. */
size_t shstk_capture_from(struct caller caller, void **frames, size_t max);

#endif

/* Traces for logs and the crash report. They cost more than shstk_capture, and leave out the
 * entries of calls that a jump has ended unseen. All of it is safe in a handler. */
#ifndef RUNTIME_LIB_TRACE_TRACE_H
#define RUNTIME_LIB_TRACE_TRACE_H

#include "runtime/lib/stacks/capture.h"

/* As shstk_capture_from. */
size_t shstk_trace_from(struct caller caller, void **frames, size_t max);

/* The interrupted program counter, then the return addresses. Without a shadow stack, the program
 * counter alone. With `gaps`, which has a flag for each frame, a hole of a software stack is filled
 * where that is sure, and otherwise the frame after it is flagged. */
size_t shstk_trace_interrupted(const ucontext_t *context, bool *gaps, void **frames, size_t max);

#endif

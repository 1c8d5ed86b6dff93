// A thread that is stopped in one of the software shadow stack's hooks. The trace leaves the hook
// out, and starts at the instrumented function.
#ifndef COREDUMP_WALK_HOOKS_H
#define COREDUMP_WALK_HOOKS_H

#include "coredump/walk/step.h"

// If the frame is in a hook, or in something that a hook called, makes it the function that called
// the hook, with the registers that the function had.
void hooks_leave(struct engine *engine, struct frame *frame);

// For a frame that `hooks_leave` has changed: the registers with which the thread was stopped.
bool hooks_stopped_registers(struct engine *engine, const struct trace *trace, size_t index,
                             struct registers *registers);

// Whether the exit hook is raising SIGABRT here.
bool hooks_are_aborting(struct engine *engine, const struct site *site);

// Whether the frame's function has yet to push its entry.
bool hooks_await_entry(const struct frame *frame);

// Whether the function called a hook before its prologue or after its epilogue. Its registers are
// then its caller's, and the hook's return address lies where a frame pointer would be saved.
bool hooks_called_with_no_frame(const struct frame *frame);

#endif

// The starts of threads that leave no frame which is plainly the outermost.
#ifndef COREDUMP_WALK_STARTS_H
#define COREDUMP_WALK_STARTS_H

#include "coredump/walk/step.h"

// Whether the frame is of a thread that has just been born in clone. Until it branches off, it runs
// the code of its parent, and has that one's link register, but a stack of its own.
bool frame_is_newborn(struct engine *engine, const struct frame *frame);

// Whether the site is a return address at which the thread exits. On AArch64, musl's clone has one,
// after it has called the thread's function.
bool musl_exits_thread(struct engine *engine, struct site *site);

// Whether the step leads to the stack with which the kernel started the program. musl's _start
// clears the link register, and goes on by tail calls.
bool musl_returns_to_kernel(struct engine *engine, const struct step *step);

#endif

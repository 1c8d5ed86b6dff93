// The system call that another process's thread is in, and starting it again after a stop.
#ifndef COREDUMP_TARGET_SYSTEM_CALL_H
#define COREDUMP_TARGET_SYSTEM_CALL_H

#include "coredump/arch/arch.h"

#include <sys/types.h>

struct system_call {
  uint64_t number, arguments[6];
  uint64_t stack_pointer, pc; // `pc` is where it returns to, and is 0 if there is no call
};

// Does not disturb the thread. False, with `call` zeroed, unless it is asleep in a call.
bool system_call_read(pid_t tid, struct system_call *call);

// Whether a stop could make the call return early with part of its work done, as a large write to a
// pipe does. Nothing can make up for that afterwards.
bool system_call_may_be_cut_short(const struct system_call *call);

// For the tracer of a stopped thread, just before it lets go. If the stop has made a call fail with
// EINTR, that starts again, and so does its timeout. If a handler is about to run, the failure
// stands. `before` is what system_call_read gave before the stop, and `signal` is the one that the
// thread will be given, or 0.
void system_call_restart(const struct arch *arch, pid_t tid, const struct system_call *before,
                         int signal);

#endif

// The system call that another process's thread is in, and starting it again after a stop.
#ifndef COREDUMP_TARGET_SYSTEM_CALL_H
#define COREDUMP_TARGET_SYSTEM_CALL_H

#include "coredump/arch/arch.h"

#include <sys/types.h>

struct system_call {
  uint64_t number, arguments[6];
  uint64_t stack_pointer, pc; // `pc` is where it returns to, and is 0 if there is no call
};

// What must be known from before a stop, where the result of a call replaces its first argument.
struct sleep {
  struct system_call call;
  long count; // of the thread's sleeps so far
};

// Does not disturb the thread. False, with `call` zeroed, unless it is asleep in a call.
bool system_call_read(pid_t tid, struct system_call *call);

// Whether a stop that comes as the call runs or begins could do what nothing makes up for. A large
// write to a pipe, for one, returns with part of its work done.
bool system_call_is_fragile(const struct arch *arch, const struct system_call *call);

// Call this just before a thread is asked to stop.
struct sleep system_call_prepare(const struct arch *arch, pid_t tid);

// For the tracer of a stopped thread, just before it lets go. If the stop has made a call fail with
// EINTR, that starts again, and so does its timeout. If a handler is about to run, the failure
// stands. `before` may be zeroed. `signal` is the one that the thread will be given, or 0.
void system_call_restart(const struct arch *arch, pid_t tid, const struct sleep *before,
                         int signal);

#endif

// The system call that another process's thread is in, and starting it again after a stop.
#ifndef COREDUMP_TARGET_SYSTEM_CALL_H
#define COREDUMP_TARGET_SYSTEM_CALL_H

#include "coredump/arch/arch.h"

#include <sys/types.h>

enum {
  LONGEST_TRANSFER = 0x7ffff000 // in bytes: the kernel's MAX_RW_COUNT
};

struct system_call {
  uint64_t number, arguments[6];
  uint64_t stack_pointer, pc; // `pc` is where it returns to, and is 0 if there is no call
};

// A thread that has stopped on its way back from a call. The caller sets the first four fields.
struct call_return {
  const struct arch *arch;
  pid_t tid;
  int signal;      // that the thread will be given as it goes on, or 0
  bool was_asleep; // just before it was traced
  struct system_call call;
  int64_t result;
  uint64_t registers[MAX_REGSET_BYTES / WORD_BYTES];
};

// Does not disturb the thread. False, with `call` zeroed, unless it is asleep in a call.
bool system_call_read(pid_t tid, struct system_call *call);

// Whether a stop in this call can make it return early, in a way that starting it again does not
// always mend. A large write to a pipe, for one, returns with part of its work done.
bool system_call_is_fragile(const struct arch *arch, const struct system_call *call);

// The rest are for the thread's tracer.

// Fills in the other fields. False unless a call is returning a count, or EINTR.
bool system_call_read_return(struct call_return *returning);

// Starts the call again, and its timeout with it, if it ended early and loses nothing by that. If
// a handler is about to run, the call fails as it would have. Returns whether it was such a call.
bool system_call_restart(struct call_return *returning);

void system_call_set_result(struct call_return *returning, int64_t result);

// Whether a signal is on its way that would have ended the call even with no tracer.
bool system_call_is_signalled(const struct call_return *returning);

#endif

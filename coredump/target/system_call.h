// The system call that another process's thread is in, and stopping the thread without harm to it.
#ifndef COREDUMP_TARGET_SYSTEM_CALL_H
#define COREDUMP_TARGET_SYSTEM_CALL_H

#include "coredump/arch/arch.h"

#include <sys/types.h>

struct system_call {
  uint64_t number, arguments[6];
  uint64_t stack_pointer, pc; // `pc` is where it returns to, and is 0 if there is no call
};

// A traced thread's stop. The tracer zeroes it, and sets the first two fields.
struct stop {
  const struct arch *arch;
  pid_t tid;
  int signal;                // that the thread will be given as it goes on, or 0
  bool is_group_stop;        // the whole process has been stopped by a signal
  struct system_call asleep; // the call in which stop_request found the thread, if it had to look
};

// Does not disturb the thread. False, with `call` zeroed, unless it is asleep in a call.
bool system_call_read(pid_t tid, struct system_call *call);

// Whether a stop in this call can make it return early, in a way that starting it again does not
// always mend. A large write to a pipe, for one, returns with part of its work done.
bool system_call_is_fragile(const struct arch *arch, const struct system_call *call);

// The rest are for the thread's tracer.

// Makes a thread that has been seized stop wherever it is.
bool stop_request(struct stop *stop);

// Takes note of how it has stopped, from a wait status such as waitid gives in si_status.
void stop_note(struct stop *stop, int status);

// Starts the thread's call again, and its timeout with it, if the stop ended that early and nothing
// is lost by it. If a handler is about to run, the call fails as it would have. Returns false if
// the call has moved some data and may have been cut short, which cannot be mended.
bool stop_mend_call(const struct stop *stop);

#endif

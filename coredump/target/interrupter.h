// Stopping a process's running threads for a moment, again and again, with no effect on their
// system calls. All of it is for one thread to call, which has SIGCHLD blocked. That thread's end
// lets go of any that have not stopped.
#ifndef COREDUMP_TARGET_INTERRUPTER_H
#define COREDUMP_TARGET_INTERRUPTER_H

#include "common/error.h"
#include "coredump/target/system_call.h"
#include "coredump/target/trigger.h"

// A thread that has been asked to stop.
struct interruption {
  pid_t tid;
  struct proc_status status;
  struct trigger trigger; // with none, it has been sent PTRACE_INTERRUPT
  int64_t since;          // the trigger's stage began, or the thread was last seen at work
  uint64_t time_run;      // by then, in that stage
  unsigned wrong_stops;   // at the breakpoint, in other calls than the one that was probed
  bool is_traced, is_stopped;
  struct stop stop;
};

// Set the first two fields, and zero the rest.
struct interrupter {
  pid_t pid;
  const struct arch *arch;
  uint64_t beat;
  struct interruption *asked;
  size_t asked_count;
  pid_t *spared; // threads with no trigger, which were seen in fragile calls
  size_t spared_count;
  uint64_t lost;     // threads that ended, would not stop or were spared, once they had been asked
  unsigned refusals; // by the kernel, since the last sample
  bool has_strays;   // threads that are no longer asked are still traced, so the tracer should end
  bool is_ending;    // no trigger is to be armed any more
  bool took_sigchld;

  // What had to be done without, for the caller to warn of.
  bool lacks_probe;
  int trigger_refusal; // the errno of perf_event_open
  bool lacks_signal;   // some thread has none that a trigger could send
  bool has_spared;
};

// Finds out what the kernel allows, and whether these threads can be signalled. Call it first.
void interrupter_try_triggers(struct interrupter *interrupter, const pid_t *tids, size_t count);

// Whether some threads will be stopped wherever they are. Then each look at one that is asleep may
// tell that it must be spared.
static inline bool interrupter_is_blind(const struct interrupter *interrupter) {
  return interrupter->trigger_refusal || interrupter->lacks_signal;
}
void interrupter_observe(struct interrupter *interrupter, pid_t tid);

// Asks the thread to stop if it is running, or ready to. False if it may not be traced.
bool interrupter_ask(struct interrupter *interrupter, pid_t tid, struct error *error);

// Waits until all that were asked have stopped or the time is up. With none asked, it takes all the
// time. Returns how many are stopped.
size_t interrupter_wait(struct interrupter *interrupter, int64_t deadline);

// Lets go of those. The others stay asked.
void interrupter_release(struct interrupter *interrupter);

// Gives up on the others. Call it last, before the tracer ends. Another may then take over.
void interrupter_abandon(struct interrupter *interrupter);

void interrupter_close(struct interrupter *interrupter);

// The clock of the deadlines.
static inline int64_t monotonic_microseconds(void) {
  return (int64_t)(monotonic_nanoseconds() / 1000);
}

#endif

// Making a traced thread stop while it runs its own code, and so never inside a system call.
#ifndef COREDUMP_TARGET_TRIGGER_H
#define COREDUMP_TARGET_TRIGGER_H

#include "coredump/target/proc_files.h"

#include <signal.h>

enum {
  TRIGGER_PATIENCE = 500 // in beats: the period of the slow clock
};

enum trigger_stage {
  TRIGGER_NONE,
  TRIGGER_CLOCK,      // it signals the thread after a little more time in user mode
  TRIGGER_BREAKPOINT, // it signals the thread when that is back from the kernel, or else by a slow
                      // clock
};

// Where a thread entered the kernel.
struct kernel_entry {
  uint64_t pc, stack_pointer;
};

// Starts out zeroed, but for the first three fields.
struct trigger {
  pid_t tid;
  int signal;
  uint64_t beat;
  enum trigger_stage stage;
  int clock, breakpoint;
  uint64_t period;           // of the clock
  struct kernel_entry entry; // for the breakpoint
  int probe;
  void *ring; // the probe's, or NULL if there is none
  bool has_read_probe;
};

uint64_t monotonic_nanoseconds(void);

// The unit of a trigger's times, in nanoseconds. It is 20 microseconds, or more on a machine so
// slow, as an emulator is, that a clock of that speed would leave the thread no time to run.
uint64_t trigger_measure_beat(void);

// A signal that would reach the thread, and would do nothing if its tracer were gone; or 0.
int trigger_choose_signal(const struct proc_status *status);

// Each of these two replaces what the trigger was. If one fails, it sets errno and changes nothing.
// The thread must be traced by then.
bool trigger_by_clock(struct trigger *trigger);
bool trigger_at_return(struct trigger *trigger, const struct arch *arch, struct kernel_entry entry);

// Adds a probe, which finds out a little sooner than the clock where the thread is, and then sends
// the caller SIGCHLD. It takes leave to sample the kernel.
bool trigger_add_probe(struct trigger *trigger, const struct arch *arch);

// Whether there is a probe, and it has found the thread in the kernel. It says so only once.
bool trigger_read_probe(struct trigger *trigger, struct kernel_entry *entry);

// The thread's processor time since this stage began, in nanoseconds.
uint64_t trigger_time_run(const struct trigger *trigger);

bool trigger_has_sent(const struct trigger *trigger, const siginfo_t *info);

// A trigger fires once each time that it is armed.
void trigger_arm(const struct trigger *trigger);
void trigger_disarm(const struct trigger *trigger);

void trigger_close(struct trigger *trigger);

#endif

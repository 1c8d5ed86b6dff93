// A program that we start, as a target: it runs, with all that it starts, until one of them is
// about to dump core.
#ifndef COREDUMP_TARGET_RUN_RUN_H
#define COREDUMP_TARGET_RUN_RUN_H

#include "coredump/include/shstk/trace.h"
#include "coredump/target/run/launch.h"
#include "coredump/target/run/watch.h"
#include "coredump/target/target.h"

struct crashed_process;

struct run_options {
  struct launch launch;
  uint64_t milliseconds; // or 0 for no limit
  struct watch *watch;   // or NULL

  // These are called on a thread of the tracer's own.
  void (*on_state)(void *context, enum shstk_run_state state); // or NULL
  void *state_context;
  // Is called once at most, while the process that has this thread is held.
  void (*on_crash)(void *context, const struct crashed_process *process, pid_t tid);
  void *crash_context;
};

// No process is left when this returns. It fails only if the program could not be run.
bool run_program(const struct run_options *options, struct shstk_ending *ending,
                 struct error *error);

// For `on_crash`: fills in an empty target. All of the process's memory can be read until that
// returns, and afterwards its stacks and whatever was read.
bool run_fill_target(const struct crashed_process *process, struct target *target,
                     struct error *error);
// Call this before `on_crash` returns, unless the target has been closed.
void run_release_target(struct target *target);

#endif

// Starting a program that is traced from its first instruction.
#ifndef COREDUMP_TARGET_RUN_LAUNCH_H
#define COREDUMP_TARGET_RUN_LAUNCH_H

#include "common/pool.h"

#include <signal.h>
#include <sys/types.h>

struct launch {
  char **arguments, **environment; // each ends in NULL
  int input, output;               // descriptors, or -1 to share this process's
  bool is_isolated;                // it has no terminal, and its output is thrown away
  bool fixes_addresses;            // where the system allows that
  sigset_t mask;
};

// This process's environment, with options that make a sanitizer abort at an error, and leave out
// its search for leaks, which cannot work under a tracer. NULL if memory runs out.
char **launch_make_environment(struct pool *pool, bool is_quiet);

struct launched {
  pid_t pid;
  int channel;
};

// The calling thread becomes the tracer of the new process and of all its descendants. The kernel
// kills them when that thread ends.
bool launch_start(const struct launch *launch, struct launched *launched, struct error *error);

// Call this once the process is gone. It fails if the program could not be executed.
bool launch_finish(struct launched *launched, struct error *error);

#endif

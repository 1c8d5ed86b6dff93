// Holding a live process still with ptrace, and leaving it as it was found.
#ifndef COREDUMP_TARGET_HOLD_H
#define COREDUMP_TARGET_HOLD_H

#include "coredump/target/target.h"

#include <sys/types.h>

// Stops the process, adds its threads to the target, calls `work` on another thread, and lets the
// process go on. Returns what `work` did, unless the process could not be stopped.
//
// Threads may hold different processes at once, and the process may be the caller's child. The
// kernel tells all of a tracer's threads of a stop, so meanwhile the caller may get SIGCHLD, and a
// wait in another thread may report the process as stopped.
bool hold_process(pid_t pid, struct target *target, bool (*work)(void *context, struct error *),
                  void *context, struct error *error);

#endif

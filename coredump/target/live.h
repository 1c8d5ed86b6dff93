// A running process as a target: a snapshot, taken while its threads are held.
#ifndef COREDUMP_TARGET_LIVE_H
#define COREDUMP_TARGET_LIVE_H

#include "coredump/target/target.h"

#include <sys/types.h>

// Fills in an empty target. While the process is held, copies its stacks and calls `collect`; what
// that reads joins the snapshot. Afterwards, writable memory outside the snapshot is unknown.
bool live_open(struct target *target, pid_t pid, bool (*collect)(void *context, struct error *),
               void *context, struct error *error);

#endif

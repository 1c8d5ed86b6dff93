// A running process as a target: a snapshot, taken while its threads are held.
#ifndef COREDUMP_TARGET_LIVE_H
#define COREDUMP_TARGET_LIVE_H

#include "coredump/target/target.h"

#include <sys/types.h>

enum {
  HOME_STACK_WINDOW = 256 << 20, // the most that a snapshot copies of a thread's own stack
};

// Fills in an empty target. While the process is held, copies its stacks and calls `collect`; what
// that reads joins the snapshot. Afterwards, writable memory outside the snapshot is unknown.
bool live_open(struct target *target, pid_t pid, bool (*collect)(void *context, struct error *),
               void *context, struct error *error);

// The steps of that, for a caller that stops the threads itself, and may do so many times.

// The target owns the result. `window` is the most that is copied of a thread's own stack.
struct live *live_start(struct target *target, uint64_t window, struct error *error);
// Replaces the target's regions and mappings, so no module may still refer to those.
bool live_read_layout(struct live *live, pid_t tid, struct error *error);
// Starts a new copy, with the stacks of the target's threads. Whatever is read joins it.
void live_copy_stacks(struct live *live);
void live_end_copying(struct live *live);

#endif

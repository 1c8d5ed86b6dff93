// Noticing that a running process's mappings have changed, at less cost than reading them.
#ifndef COREDUMP_TARGET_LAYOUT_WATCH_H
#define COREDUMP_TARGET_LAYOUT_WATCH_H

#include "coredump/target/target.h"

#include <sys/types.h>
#include <sys/uio.h>

// Starts out zeroed.
struct layout_watch {
  bool has_code;         // the target's mappings of code are thought to be current
  uint64_t sizes[2];     // of the address space and of its data, when the regions were last read
  struct iovec *headers; // the start of each file that holds code, where its build ID lies
  size_t header_count;
  uint8_t *bytes; // what those held, and then as much room again
};

// Call when the target's mappings have been read. Drops those of files that hold no code, which
// come and go too often to be kept current.
bool layout_watch_restart(struct layout_watch *watch, struct target *target, pid_t tid,
                          struct error *error);

// Reads the target's regions again if they seem to have changed, or if `surely`. If code has come
// or gone, it clears `has_code` instead.
void layout_watch_update(struct layout_watch *watch, struct target *target, pid_t tid, bool surely);

// Whether each file that held code is still in its place, and not another that looks as large.
bool layout_watch_code_is_same(const struct layout_watch *watch, pid_t tid);

void layout_watch_close(struct layout_watch *watch);

#endif

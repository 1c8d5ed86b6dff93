// A frame that may hold the buffer, with its locals and the writes to them.
#ifndef COREDUMP_BLAME_OWNER_H
#define COREDUMP_BLAME_OWNER_H

#include "coredump/blame/writes/writes.h"

struct owner {
  struct frame frame;
  bool has_left;     // its function has returned, or made a tail call, and is not in the trace
  bool is_in_callee; // it is the frame before the damaged one
  struct sym_local *locals;
  size_t local_count;
  struct writes writes;
};

// Reads the frame's locals.
struct owner owner_open(const struct frame *frame);
void owner_close(struct owner *owner);

#define AUTO_OWNER __attribute__((cleanup(owner_close)))

// Finds the writes to the frame's memory below the damage.
void owner_find_writes(struct owner *owner, struct engine *engine, struct range damage);

#endif

// Return addresses above a gap that unwind all the way to an anchor, with each call able to lead to
// the next function. The anchor is a live entry of a software stack, or else the thread's outermost
// frame. That is so of every live one, and of a few stale ones that an earlier call at the same
// depth has left in dead locals.
#ifndef COREDUMP_SOURCE_RECOVERY_SURVIVORS_H
#define COREDUMP_SOURCE_RECOVERY_SURVIVORS_H

#include "coredump/source/recovery/paths.h"
#include "coredump/walk/step.h"

struct survivor {
  uint64_t slot;
  struct site *site;
  uint64_t sp, cfa;       // of its frame; 0 where unknown
  uint64_t frame_pointer; // where its frame has no constant size; else 0
  bool is_proven;
  bool is_entry;           // it is the anchor, and its slot may be overwritten
  struct survivor *caller; // NULL where that lies beyond the search
  enum link link;          // from its caller
};

struct survivors {
  struct survivor *items; // by slot, proven or not
  size_t count;
  const struct thread *thread;
};

// Searches from this slot up to the entry, which is then the last item. With no entry it searches
// to the end of the stack. Free the items.
struct survivors survivors_find(struct engine *engine, uint64_t slot,
                                const struct shadow_entry *entry, const struct thread *thread);

// The call whose return address an entry has recorded.
struct known_call entry_call(struct engine *engine, const struct shadow_entry *entry);

// The registers of the frame that a survivor returns to, as far as they are known.
struct registers survivor_registers(const struct survivor *survivor);

static inline struct known_call survivor_call(const struct survivor *survivor) {
  return (struct known_call){survivor->site, survivor->slot, survivor->sp};
}

#endif

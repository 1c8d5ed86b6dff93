// Telling a software stack's live entries from stale ones. A jump or an exception that lands in
// uninstrumented code leaves the entries of the calls that it ended. If that code then calls in
// again from deeper down, new entries cover them, so they can lie anywhere on the stack.
#ifndef COREDUMP_SOURCE_STALE_H
#define COREDUMP_SOURCE_STALE_H

#include "coredump/walk/step.h"

enum passing {
  NOT_PASSED,
  PASSED_SURELY,  // the slot is inside a frame that does not own it, so the entry is stale
  PASSED_PERHAPS, // likewise, but that frame may have been misplaced
};

// Whether the walk went past the slot, in the frames from `first` on. The first of those is either
// frame 0 or known to be right.
enum passing stale_find_passing(struct engine *engine, const struct trace *trace, size_t first,
                                uint64_t slot);

bool stale_lies_below(struct engine *engine, uint64_t slot, const struct frame *frame);

bool stale_slot_is_intact(struct engine *engine, const struct shadow_entry *entry);

// Whether this program is one that leaves them. The runtime sees the C library's jumps where it is
// linked into the program itself, but never an exception that uninstrumented code catches.
bool stale_entries_are_likely(struct engine *engine, const struct shadow *shadow);

// Entries in a row that are joined by calls from instrumented code. A jump that no hook has noticed
// ends a chain at its outer end, where uninstrumented code goes on to use that slot again.
struct chain {
  size_t end;          // one past its oldest entry
  size_t reused_until; // one past the oldest whose caller has made another call since; or 0
  bool survives;       // the oldest entry's slot is intact
};

struct chain stale_follow_chain(struct engine *engine, const struct shadow *shadow, size_t first);

#endif

// A software shadow stack's entries, as a walk of the ordinary stack uses them up. Each has a
// return address and its slot, and the frame that has that slot owns it.
//
// Not every entry is live. A jump or an exception that lands in uninstrumented code leaves the
// entries of the calls that it ended, and later calls push theirs on top. This file finds an entry
// dead when the walk goes past its slot. Where the walk has broken off, anchor.h decides.
#ifndef COREDUMP_SOURCE_ENTRIES_H
#define COREDUMP_SOURCE_ENTRIES_H

#include "coredump/walk/step.h"

struct entries {
  struct engine *engine;
  struct trace *trace;
  size_t next;       // the first entry not yet used or dropped
  size_t last_sure;  // the last frame that did not come from unwinding
  bool past_newest;  // an entry has been confirmed
  bool after_damage; // the slot of the last entry used was wrong
  bool has_seen_damage;
};

static inline bool entries_are_left(const struct entries *entries) {
  return entries->next < entries->trace->shadow.count;
}

bool entry_is_in_its_slot(struct engine *engine, const struct shadow_entry *entry);

// Whether the entry's slot is on the frame's stack, below its stack pointer.
bool entry_lies_below(struct engine *engine, const struct shadow_entry *entry,
                      const struct frame *frame);

// The entry that the trace's last frame owns, or NULL. At least one entry must be left.
const struct shadow_entry *entries_find_own(struct entries *entries);

// Whether the last frame's address is one that the next entry's function has returned to, wrongly.
// With the exit hook's check off, such a return goes ahead and its entry stays.
bool entries_show_wrong_return(const struct entries *entries);

// Adds the frame that an entry returns to. Without a gap, the last frame owns that entry. Returns
// NULL at the limit on frames.
struct frame *entries_use(struct entries *entries, const struct shadow_entry *entry, bool gap);

// Goes on to this entry, which the last frame owns. Those before it are dead, but after damage the
// doubtful ones become candidates.
void entries_pass_over(struct entries *entries, const struct shadow_entry *owned);

// Drops the entries that the walk has shown to be dead, before it ended or broke off.
void entries_drop_passed(struct entries *entries, bool reached_end);

// Makes candidates of the remaining entries before this index.
void entries_doubt(struct entries *entries, size_t end);

#endif

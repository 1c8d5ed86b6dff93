// Finding the return addresses above a gap, and testing whether each unwinds all the way to an
// anchor, with each call able to lead to the next function. The anchor is a live entry of a
// software stack, or else the thread's outermost frame, or where a minidump lacks that, the end of
// what it has. Every live return address passes that test.
// So do a few stale ones, which ended calls have left in locals that were never written since.
#ifndef COREDUMP_SOURCE_RECOVERY_SURVIVORS_H
#define COREDUMP_SOURCE_RECOVERY_SURVIVORS_H

#include "coredump/source/recovery/paths.h"
#include "coredump/walk/step.h"

struct survivor {
  uint64_t slot;
  struct site *site;
  uint64_t sp, cfa;        // of its frame; 0 where unknown
  uint64_t frame_pointer;  // where its frame has no constant size; else 0
  bool unwinds;            // to the anchor
  bool is_entry;           // it is the anchor itself, and its slot may be overwritten
  struct survivor *caller; // the next on its chain; NULL where that lies beyond the search
  enum link link;          // from its caller's call to its own function

  struct scan_finding finding;

  // Filled in by resume_choose, for the hypothesis that this is the innermost live survivor.
  double stale_chance;       // that an ended call would leave it, if its caller is live
  double weight;             // of that hypothesis
  double other_calls_weight; // of the hypothesis that only its function is live
};

struct survivors {
  struct survivor *items; // by slot, whether they unwind or not
  size_t count;
  const struct thread *thread;
  struct range searched;
  bool end_at_cut; // their anchor is the end of the part of the stack that a minidump has
};

// Searches from this slot up to the entry, which is then the last item. With no entry it searches
// to the end of the stack. Free the items.
struct survivors survivors_find(struct engine *engine, uint64_t slot,
                                const struct shadow_entry *entry, const struct thread *thread);

// Lists in the trace each word of the search that points into code, and what became of it. `chosen`
// is the survivor that resume_choose gave, or NULL.
void survivors_explain(struct engine *engine, struct trace *trace,
                       const struct survivors *survivors, const struct survivor *chosen,
                       bool is_taken);

// The call whose return address an entry has recorded.
struct known_call entry_call(struct engine *engine, const struct shadow_entry *entry);

// The registers of the frame that a survivor returns to, as far as they are known.
struct registers survivor_registers(const struct survivor *survivor);

static inline struct known_call survivor_call(const struct survivor *survivor) {
  return (struct known_call){survivor->site, survivor->slot, survivor->sp};
}

#endif

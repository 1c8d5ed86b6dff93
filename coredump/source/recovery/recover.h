// The one search for the frames beyond a gap, with a software shadow stack or with none. The walk
// resumes at the first return address that has survived, or else at an anchor: the next live entry.
// The gap is filled as far as the program's code leaves no choice.
#ifndef COREDUMP_SOURCE_RECOVERY_RECOVER_H
#define COREDUMP_SOURCE_RECOVERY_RECOVER_H

#include "coredump/source/recovery/survivors.h"

struct recovery {
  struct survivors survivors;   // free the items
  const struct survivor *first; // whose frame has been added; or NULL
  bool is_overwritten;          // the gap's slot has been marked as damaged

  // If no survivor has been added, these describe what is missing before the anchor's frame.
  bool has_gap;
  uint64_t gap_bytes; // 0 where unknown
};

// For a trace whose last frame is the gap's inner one. The anchor may be NULL. `after_damage` says
// that the slot before this one is known to be overwritten.
struct recovery recover_gap(struct engine *engine, struct trace *trace, struct gap gap,
                            const struct shadow_entry *anchor, bool after_damage);

// The lowest slot at which that would resume; UINT64_MAX if at no survivor.
uint64_t recover_find_survivor(struct engine *engine, struct gap gap,
                               const struct shadow_entry *anchor);

// For a last frame of no constant size whose frame pointer leads off the stack: the right one, if
// the frames that survive above it tell; else 0.
uint64_t recover_frame_pointer(struct engine *engine, const struct trace *trace,
                               const struct gap *gap);

#endif

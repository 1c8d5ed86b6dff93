// Testing a guess about where a frame lies, by whether the frames beyond it then fall into place.
#ifndef COREDUMP_WALK_PROBE_H
#define COREDUMP_WALK_PROBE_H

#include "coredump/walk/step.h"

struct probe {
  size_t matches, mismatches; // return slots that do and do not hold their shadow entry
  size_t last_match;          // the index of that frame
  uint64_t first_wrong_value;
  bool starts_well, ends_well; // whether the first and the last slot that it saw looked right
};

// Walks on from frame `index`, as if that had these registers. Changes no frame. With `impatient`
// it gives up if the very first slot is wrong.
struct probe probe_from(struct engine *engine, const struct trace *trace, size_t index,
                        struct registers registers, bool impatient);

static inline bool probe_is_clean(struct probe probe) {
  return probe.starts_well && !probe.mismatches;
}

// Looks on the stack, from `floor` up, for a place where the return slot of frame `index` is intact
// and the frames beyond agree. Failing that, looks on the stack that the thread started on.
bool probe_search(struct engine *engine, const struct trace *trace, size_t index, uint64_t floor,
                  struct step *step);

// For a frame whose own slot is not intact: finds a later one that is, and counts back from there
// by the sizes of the frames between.
bool probe_count_back(struct engine *engine, const struct trace *trace, size_t index,
                      uint64_t floor, struct step *step);

#endif

// Recovery: the search for the frames beyond a gap, with a software shadow stack or with none.
//
// An overflow destroys a few return addresses, but those above it survive. Recovery finds the
// lowest of them that is live, resumes the walk there, and then asks the call graph what lay in
// between.
//
// The trouble is that a stack is full of stale return addresses, which ended calls have left in
// locals that nothing has written since. Most fail a test that needs no probabilities: unwinding
// from them does not reach the outermost frame, or the next live entry (survivors.c). But a stale
// frame can end just where a live one does. It then unwinds as well as the live one.
//
// So each survivor that unwinds gives one hypothesis: that it is the innermost live one. Then it
// and its callers are live, every other survivor is stale, and some path of calls leads from it
// down to the last known frame. The weight of the hypothesis is the product of two chances:
//
// - That its call takes such a path, if each function picks one of its calls at random (paths.c). A
//   path counts only if its frames add up to the distance, and all its slots lie in the overwrite.
// - That each of the other survivors would be there though stale (resume.c).
//
// A survivor is live under its own hypothesis, and under those of the survivors that unwind to it.
// The walk resumes at the lowest survivor for which these have 99.5% of all the weight.
// If its own hypothesis has that much alone, the frames that all its paths share are deduced
// (deduce.c). Weights have no part in that step: one other path, however unlikely, leaves a gap.
//
// For example, `dispatch` calls handlers through a pointer. It once called `on_open`, which has a
// frame of 64 bytes. Now it has called `on_data`, which has one of 96 bytes and makes four calls.
// One of those is of `parse`, which has overflowed a buffer:
//
//   slot    holds
//   0x160   B, a return address in dispatch
//   0x120   A, a return address in on_open, left among the locals of on_data
//   0x100   "AAAAAAAA", where parse kept its return address in on_data
//
// A unwinds, since a frame of 64 bytes above it ends at B, whose call can lead anywhere. With the
// numbers of chances.h:
//
//   innermost   chance of a path                       chance of the others   weight
//   A           1e-12, for none fits                   1, for B is live too   1e-12
//   B           0.002 for on_data, times 1/4 = 5e-4    0.05 that A is stale   2.5e-5
//
// A is live under 0.000004% of the weight, and B under all of it. So the walk resumes at B, and
// on_data is deduced. Had a path with a chance of 1e-4 led from A, then A would be live under 80%.
// That is too little to show A, and too much to rule it out, so the walk would resume at B after a
// gap. `shstk-bt --explain` prints these numbers for a real stack.
#ifndef COREDUMP_SOURCE_RECOVERY_RECOVER_H
#define COREDUMP_SOURCE_RECOVERY_RECOVER_H

#include "coredump/source/recovery/survivors.h"

struct recovery {
  struct survivors survivors;   // free the items
  const struct survivor *first; // the survivor whose frame has been added; or NULL
  bool is_overwritten;          // the inner frame's slot has been set to SLOT_DAMAGED

  // If no survivor has been added, these describe what is missing before the anchor's frame.
  bool has_gap;
  uint64_t gap_bytes; // 0 where unknown
};

// For a trace whose last frame is the gap's inner one. The anchor may be NULL. `after_damage` says
// that the slot before this one is known to be overwritten.
struct recovery recover_gap(struct engine *engine, struct trace *trace, struct gap gap,
                            const struct shadow_entry *anchor, bool after_damage);

// The same where the gap is left by generated code, and nothing is overwritten. It adds no frame
// but a survivor's.
struct recovery recover_beyond_generated(struct engine *engine, struct trace *trace, struct gap gap,
                                         const struct shadow_entry *anchor);

// The slot of the survivor at which recover_gap would resume; UINT64_MAX if there is none.
uint64_t recover_find_survivor(struct engine *engine, struct gap gap,
                               const struct shadow_entry *anchor);

// The true frame pointer of the last frame, if that frame has a variable size, its frame pointer is
// wrong, and the survivors above it show where it ends. Otherwise 0.
uint64_t recover_frame_pointer(struct engine *engine, const struct trace *trace,
                               const struct gap *gap);

#endif

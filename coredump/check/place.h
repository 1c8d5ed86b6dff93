// Finding one frame's return slot on the ordinary stack and, where it does not hold the shadow
// entry, deciding whether that is damage or has an innocent cause.
#ifndef COREDUMP_CHECK_PLACE_H
#define COREDUMP_CHECK_PLACE_H

#include "coredump/walk/step.h"

// What one frame's placing hands on to the next.
struct placer {
  struct engine *engine;
  struct trace *trace;
  uint64_t floor;         // no slot still to be found lies below this
  size_t confirmed_until; // the frames before this one are known to lie where their CFI says
  size_t assumed_until;   // those before this one are only assumed to: no later slot is intact
  size_t jumps_sought;    // how many of the assumed frames have been searched for a jump
  bool after_damage;
};

enum finding {
  FOUND_NOTHING,
  FOUND_SLOT,        // intact or damaged, as `step.found` shows
  FOUND_DISPLACED,   // intact, but not where the CFI and the stack pointer say
  FOUND_AFTER_JUMP,  // its caller is frame `resume`, if any; those between are dead
  FOUND_HIDDEN_CALL, // it returns to `hidden`, a frame that the shadow stack has no entry for
  FOUND_OTHER_STACK, // the stack pointer is on a stack that the shadow stack does not describe
};

struct placing {
  enum finding finding;
  struct step step;
  size_t resume;
  struct site *hidden;
};

// The frame must have a caller with a site, and its own registers set.
struct placing place_frame(struct placer *placer, size_t index);

#endif

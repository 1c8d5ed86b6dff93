// What the bytes of a damaged frame say about one of its locals: did the overflow start there?
#ifndef COREDUMP_BLAME_EVIDENCE_H
#define COREDUMP_BLAME_EVIDENCE_H

#include "coredump/blame/pattern.h"
#include "coredump/walk/trace.h"

// The damage that starts at the lowest wrong slot and runs on through the frames above it.
struct damage {
  size_t frame;
  const struct slot *lowest, *highest;
  size_t slot_count;
  uint64_t next_intact; // the first return slot above it that is right; 0 if none is
};

// The frame that has the lowest wrong slot.
struct damaged_frame {
  struct engine *engine;
  const struct thread *thread;
  const struct frame *frame;
  struct damage damage;
  struct sym_local *locals;
  size_t local_count;
};

enum {
  MAX_SAMPLE_BYTES = 1 << 20
};

// From the weakest to the strongest.
enum evidence {
  EVIDENCE_NONE,
  EVIDENCE_TRAIL, // some overflow has left a trail, and this local lies below that
  EVIDENCE_RUN_FROM_SCALAR,
  EVIDENCE_NOISE,
  EVIDENCE_RUN_FROM_TAIL,
  EVIDENCE_RECORDS,
  EVIDENCE_BROKEN_RUN, // from its start, but for what the program may have written since
  EVIDENCE_ZEROS_FROM_START,
  EVIDENCE_RUN_FROM_START,
};

// One past the last byte of the slot that is wrong.
uint64_t slot_changed_end(const struct slot *slot);

// Data with no pattern still leaves a trail: a spoiled canary, or several wrong slots in a row. NO
// if a canary below them is intact.
enum answer evidence_of_trail(const struct damaged_frame *damaged);

// The local must lie below the damage.
enum evidence evidence_weigh(const struct damaged_frame *damaged, const struct sym_local *local,
                             enum answer trail);

// One past the last byte that the overflow is known to have changed.
uint64_t evidence_proven_end(const struct damaged_frame *damaged);

// Whether the end of a buffer looks like the bytes that follow it, or like those at the damage.
bool evidence_end_is_alike(const struct damaged_frame *damaged, struct range buffer);

// The run that starts at an address, leaving out what was written again after the overflow had
// passed over it: scalars, such as a loop's index, and the words that an exit hook uses.
struct run evidence_find_run(const struct damaged_frame *damaged, uint64_t start, uint64_t end);

#endif

// The cross-check's second comparison: saved frame pointers. The shadow stack has no copy of them,
// but once a frame that counts from its frame pointer is placed, the value that it must have had is
// known.
#ifndef COREDUMP_CHECK_FRAME_POINTER_H
#define COREDUMP_CHECK_FRAME_POINTER_H

#include "coredump/walk/step.h"

// Where the value of the frame pointer in the current frame came from.
struct frame_pointer_history {
  struct engine *engine;
  struct trace *trace;
  size_t since;   // the first frame that has had it
  bool from_slot; // and not from a register, or nowhere
  size_t saver;   // the frame that has that slot
};

// What the frame pointer must hold in a placed frame, by its CFI or its code; 0 if neither tells.
uint64_t frame_pointer_required(const struct frame *frame);

// For a frame that has just been placed: judges the slot that its frame pointer came from, and puts
// the right value in the registers of the frames that have had it.
void frame_pointer_check(struct frame_pointer_history *history, size_t index);

// The walk takes this step, from frame `index` to frame `next`.
void frame_pointer_follow(struct frame_pointer_history *history, size_t index,
                          const struct step *step, size_t next);

// The walk goes on at this frame, with no step that leads there.
void frame_pointer_restart(struct frame_pointer_history *history, size_t index);

#endif

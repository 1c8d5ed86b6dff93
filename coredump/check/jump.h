// A jump that the runtime did not see, such as __builtin_longjmp, leaves the entries of the calls
// that it ended on a hardware shadow stack. Later calls push theirs on top. So the frame where it
// landed is followed by dead entries, up to and including that of its own last call.
#ifndef COREDUMP_CHECK_JUMP_H
#define COREDUMP_CHECK_JUMP_H

#include "coredump/walk/probe.h"

// Each jump_find function takes a frame whose slot, found by `step`, does not hold the next entry.
// It gives the index of the frame's true caller, or 0 unless the evidence shows a jump.

// The slot holds an older entry, and the frames from that one on are in place. `strictly` asks that
// of them all. Otherwise further jumps may lie among them, and damage beyond the first.
size_t jump_find_by_slot(struct engine *engine, const struct trace *trace, size_t index,
                         const struct step *step, bool strictly);

// The slot is overwritten too. But an older entry is of a call by this same function, and the
// frames beyond that one lie where the step says.
size_t jump_find_by_frames_beyond(struct engine *engine, const struct trace *trace, size_t index,
                                  const struct step *step);

// Whether the entries alone allow that a jump has landed in this frame: the next entry's call does
// not name its function, and an older entry is of a call that this function made.
bool jump_may_have_landed(struct engine *engine, const struct trace *trace, size_t index);

// Whether the jump can have landed in the function that turned the shadow stack on, which has no
// entry of its own. All the remaining entries are then dead.
bool jump_may_reach_bottom(const struct trace *trace, size_t index);

#endif

// Frames beyond an overwrite, where no shadow stack has them. The walk resumes at the first return
// address that has survived, and the gap is filled as far as the program's code leaves no choice.
#ifndef COREDUMP_SOURCE_RECOVERY_RECOVER_H
#define COREDUMP_SOURCE_RECOVERY_RECOVER_H

#include "coredump/source/unwind.h"

// In place of unwind_all, for a trace that has frame 0. Slots that are overwritten are marked so.
enum unwind_result recover_frames(struct engine *engine, struct trace *trace);

// For a walk that has ended at a bad address, when a call further out is known by other means: its
// return address was in `slot`. Adds what can be deduced, and returns as deduce_frames does; or
// UINT64_MAX if the gap's size is not known.
uint64_t recover_up_to(struct engine *engine, struct trace *trace, uint64_t slot,
                       struct site *caller);

#endif

// Filling a gap with the frames that every path through it has.
#ifndef COREDUMP_SOURCE_RECOVERY_DEDUCE_H
#define COREDUMP_SOURCE_RECOVERY_DEDUCE_H

#include "coredump/source/recovery/paths.h"

// The trace's last frame is the gap's inner one. This adds the frames that are certain, up to the
// call, and as candidates those that may come first where none is. Returns how many bytes of stack
// are left unexplained just before that call: 0 if no frame is missing there.
uint64_t deduce_frames(struct engine *engine, struct trace *trace, struct paths *paths,
                       struct gap gap, struct known_call call);

// For a gap that is left just beneath an entry's call. If only one function can have pushed that
// entry, this adds its frame, with every call that it may be making. `paths` may be NULL, and
// `missing_bytes` is the size of the gap, or 0 where unknown.
bool deduce_entry_owner(struct engine *engine, struct trace *trace, struct paths *paths,
                        struct known_call call, uint64_t missing_bytes);

// Notes that a frame's return address was in this slot, and is gone.
void deduce_mark_lost(struct engine *engine, struct frame *frame, uint64_t cfa, uint64_t slot);

#endif

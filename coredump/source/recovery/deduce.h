// Filling a gap with the frames that every path through it has.
#ifndef COREDUMP_SOURCE_RECOVERY_DEDUCE_H
#define COREDUMP_SOURCE_RECOVERY_DEDUCE_H

#include "coredump/source/recovery/paths.h"

// Adds the frames that are certain, from the gap's inner frame up to the call. At the first place
// where several functions fit, it lists them as candidates. Returns how many bytes of stack are
// left unexplained just below the call: 0 if no frame is missing there.
uint64_t deduce_frames(struct engine *engine, struct trace *trace, struct paths *paths,
                       struct gap gap, struct known_call call);

// For a gap that is left just below an entry's call. If only one function can have pushed that
// entry, this adds its frame, with every call that it may be making. `paths` may be NULL, and
// `missing_bytes` is the size of the gap, or 0 where unknown.
bool deduce_entry_owner(struct engine *engine, struct trace *trace, struct paths *paths,
                        struct known_call call, uint64_t missing_bytes);

// Places a frame whose return address was in this slot, and has been overwritten.
void deduce_set_slot_lost(struct engine *engine, struct frame *frame, uint64_t cfa, uint64_t slot);

#endif

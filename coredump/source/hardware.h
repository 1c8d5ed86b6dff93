// Frames from a hardware shadow stack, such as Intel CET's: return addresses, and the tokens that
// signals leave among them.
#ifndef COREDUMP_SOURCE_HARDWARE_H
#define COREDUMP_SOURCE_HARDWARE_H

#include "coredump/walk/trace.h"

// Copies the live entries, from the pointer on. At the first word that cannot be trusted it stops,
// and makes the trace incomplete.
void hardware_read(struct engine *engine, struct trace *trace, uint64_t pointer);

// The part of a region that was ever used, live or dead. False unless it looks like a shadow
// stack.
bool hardware_used_part(struct engine *engine, struct range region, struct range *used);

// Copies the entries of such a part.
void hardware_read_used(struct engine *engine, struct trace *trace, struct range used);

// Adds a frame for each entry. A token leaves one with no site, for the cross-check to fill in.
void hardware_add_frames(struct engine *engine, struct trace *trace);

#endif

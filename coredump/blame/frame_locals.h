// Where a frame's local variables lie, even if its epilogue has begun.
#ifndef COREDUMP_BLAME_FRAME_LOCALS_H
#define COREDUMP_BLAME_FRAME_LOCALS_H

#include "coredump/walk/frame.h"
#include "symbolize/locals/locals.h"

// Those of its function and of the calls inlined in it, in a new array.
size_t frame_read_locals(const struct frame *frame, struct sym_local **locals);

// Where its memory from alloca and its variable-length arrays end, and its fixed part begins. 0 if
// it has none, or that is unknown.
uint64_t frame_allocated_end(const struct frame *frame);

#endif

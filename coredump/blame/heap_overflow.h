// Overflows that come from outside the stack. A stack that the program has allocated, for a thread
// or a fiber, has no guard below it, so an overflow of the heap can run up through all its
// frames. Every local on the way is then full of the same bytes, and none of them is to blame.
#ifndef COREDUMP_BLAME_HEAP_OVERFLOW_H
#define COREDUMP_BLAME_HEAP_OVERFLOW_H

#include "coredump/blame/evidence.h"

// Whether the bytes at the damage also fill stack that no frame has used.
bool overflow_comes_from_heap(const struct damaged_frame *damaged);

// Where such an overflow began, roughly, if that is seen to lie outside the stack; else 0.
uint64_t overflow_find_outside_start(const struct damaged_frame *damaged);

#endif

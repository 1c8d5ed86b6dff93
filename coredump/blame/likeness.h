// How much of a stretch of the stack looks like the bytes that the overflow left in the slots.
// Unlike a run (pattern.h), this survives the program's writing a part of the stretch again.
#ifndef COREDUMP_BLAME_LIKENESS_H
#define COREDUMP_BLAME_LIKENESS_H

#include "coredump/blame/evidence.h"

enum {
  TELLING_BYTES = 64, // fewer may all be saved registers and scalars
};

// The share of its words, from 0 to 1.
double likeness_of(const struct damaged_frame *damaged, struct range range);

// Whether the overflow's bytes are zeros, as unused stack is too.
bool likeness_is_to_zeros(const struct damaged_frame *damaged);

// Whether most of the way from an address to the damage looks like an overflow that is not of
// zeros.
bool likeness_leaves_trail(const struct damaged_frame *damaged, uint64_t start);

#endif

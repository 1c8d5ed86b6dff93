// Loops that make a constant number of rounds. A comparison bounds only the counter itself, while
// the address that is written may be in another register, which advances beside it.
#ifndef COREDUMP_BLAME_WRITES_ROUNDS_H
#define COREDUMP_BLAME_WRITES_ROUNDS_H

#include "coredump/blame/writes/state.h"

// What each register gains in one round; 0 unless that bounds it.
struct strides {
  uint16_t of[MAX_REGISTERS];
};

// Bounds the registers of `state`, which is about to jump back on this condition to the head of a
// loop. The strides belong to that jump, and start as zeros.
void rounds_bound(const struct state *head, struct strides *strides, enum condition condition,
                  struct state *state);

#endif

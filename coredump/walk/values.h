// What a function was given, or would return, by its machine code and the memory as it is now.
//
// The registers that carry arguments do not survive a call. But the code before the call shows
// where they came from: an address in the frame, a register that does survive, a word of memory, or
// an argument of the caller's own, for which the same question is put one frame further out.
#ifndef COREDUMP_WALK_VALUES_H
#define COREDUMP_WALK_VALUES_H

#include "coredump/walk/frame.h"

struct traced_value {
  bool known;
  bool is_base; // an index or a rounding is lost, so this only points into the same object
  uint64_t number;
};

// An argument of the function of the frame at `index`. The first has the `position` 0.
struct traced_value value_of_argument(const struct frames *frames, size_t index, unsigned position);

// What the function at this address would return for one argument. It is known only where every
// path agrees, so this serves for accessors and little else.
struct traced_value value_of_result(struct sites *sites, uint64_t function, uint64_t argument);

#endif

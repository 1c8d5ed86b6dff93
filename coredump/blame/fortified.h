// A call that _FORTIFY_SOURCE stopped before it overran a buffer on the stack.
#ifndef COREDUMP_BLAME_FORTIFIED_H
#define COREDUMP_BLAME_FORTIFIED_H

#include "coredump/walk/trace.h"

struct fortified_call {
  size_t caller; // the index of the frame that made it, itself or through a tail call
  size_t holder; // that of the frame that holds the buffer: the same, or one further out

  // Where the call was to write. Where that was a pointer plus an index that is lost, this is the
  // pointer, and `is_exact` is false.
  uint64_t destination;
  bool is_exact;
};

// For a trace that has been checked. False if it ends in no such call, if the buffer lies in the
// heap or is a global, and where the core does not show where it lies.
bool fortified_call_find(const struct trace *trace, struct fortified_call *call);

#endif

// The functions that ran between a call and the frame that it led to, and left by tail calls. They
// have no frame and no entry, but GDB infers them from DWARF. It does so only beside a frame that
// it has unwound itself, so a hint has to supply them.
#ifndef COREDUMP_CHECK_TAIL_CALLS_H
#define COREDUMP_CHECK_TAIL_CALLS_H

#include "coredump/walk/sites.h"

enum {
  MAX_TAIL_CALLS = 16
};

struct tail_calls {
  size_t count;
  uint64_t ends[MAX_TAIL_CALLS]; // the address after each jump, the last one made coming first
};

// Those that lie on every path from the call before `caller` to the function at `callee`. There are
// none unless DWARF lists all the tail calls on the way, and each has a fixed target.
struct tail_calls tail_calls_between(struct site *caller, struct site *callee);

#endif

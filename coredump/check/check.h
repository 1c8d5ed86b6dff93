// The cross-check: walk the ordinary stack, but take each return address from the trace. The walk
// then goes on past damage, and compares every slot on the way.
#ifndef COREDUMP_CHECK_CHECK_H
#define COREDUMP_CHECK_CHECK_H

#include "coredump/walk/trace.h"

// Places the frames, fills in their registers and slots, and gives the verdict. The function that a
// signal interrupted gets its site here or, where its context cannot be trusted, becomes a gap.
// Calls that a jump has ended move from the frames to the candidates.
void check_trace(struct engine *engine, struct trace *trace);

#endif

// The walk of a thread's ordinary stack, for a thread with a software shadow stack or with none.
//
// A frame's caller comes from the entry that the frame owns, or else from ordinary unwinding. Where
// both fail there is a gap, and recovery/ searches for the frames beyond it. Entries only add to
// the evidence, so they never give less than the same stack would without them.
#ifndef COREDUMP_SOURCE_COMBINE_H
#define COREDUMP_SOURCE_COMBINE_H

#include "coredump/walk/unwind.h"

// For a trace that has frame 0. Returns why the walk ended.
enum unwind_result combine_add_frames(struct engine *engine, struct trace *trace);

#endif

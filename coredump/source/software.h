// Frames from a software shadow stack. It has an entry for each instrumented function, with the
// address of its slot. An ordinary walk runs beside it: that fills in the uninstrumented frames,
// and shows which entries a jump has abandoned.
#ifndef COREDUMP_SOURCE_SOFTWARE_H
#define COREDUMP_SOURCE_SOFTWARE_H

#include "coredump/source/trace.h"

// The trace has frame 0. If that is in one of the hooks, it becomes the instrumented function.
void software_add_frames(struct engine *engine, struct trace *trace);

#endif

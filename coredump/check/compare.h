// What the two ordinary unwinders would show, where each first departs from the trace, and why.
#ifndef COREDUMP_CHECK_COMPARE_H
#define COREDUMP_CHECK_COMPARE_H

#include "coredump/walk/trace.h"

// For a trace that has been cross-checked. Compares up to its first gap.
void compare_walks(struct engine *engine, struct trace *trace);

#endif

// A call that _FORTIFY_SOURCE stopped before it overran a buffer on the stack.
#ifndef COREDUMP_BLAME_FORTIFIED_H
#define COREDUMP_BLAME_FORTIFIED_H

#include "coredump/walk/trace.h"

// Sets `fortified` in a trace that has been checked. None is found if the buffer lies in the heap
// or is a global, and where the core does not show where it lies.
void fortified_call_find(struct engine *engine, struct trace *trace);

#endif

/* Finding the registers that a gate may use without saving them. */
#ifndef RUNTIME_CC_X86_64_SCRATCH_H
#define RUNTIME_CC_X86_64_SCRATCH_H

#include "runtime/cc/x86_64/graph.h"

/* Sets each node's `free`. */
void scratch_find(struct graph *graph);

#endif

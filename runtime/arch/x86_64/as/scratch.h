/* Finding the registers that a gate may use without saving them. */
#ifndef SHSTK_ARCH_X86_64_AS_SCRATCH_H
#define SHSTK_ARCH_X86_64_AS_SCRATCH_H

#include "runtime/arch/x86_64/as/graph.h"

/* Sets each node's `free`. */
void scratch_find(struct graph *graph);

#endif

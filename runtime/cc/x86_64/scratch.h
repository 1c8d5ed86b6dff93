/* Finding the registers that a gate can use, and what each costs it. */
#ifndef RUNTIME_CC_X86_64_SCRATCH_H
#define RUNTIME_CC_X86_64_SCRATCH_H

#include "runtime/cc/x86_64/graph.h"

/* Sets each node's `scratch`. */
void scratch_find(struct graph *graph);

/* The register that the node's instruction pops, if a gate may change it just before. */
register_set scratch_popped(const struct node *node);

#endif

/* Finding the registers that a gate may use. */
#ifndef SHSTK_ARCH_X86_64_AS_SCRATCH_H
#define SHSTK_ARCH_X86_64_AS_SCRATCH_H

#include "runtime/arch/x86_64/as/graph.h"
#include "runtime/arch/x86_64/as/registers.h"

/* What the function's code shows. It also sets the function's `changes`, so functions must come in
 * the order of the file: GCC keeps values in the registers that an earlier one leaves alone. */
struct convention scratch_convention(const struct listing *listing, struct function *function);

/* Sets each node's `free`. */
void scratch_find(const struct listing *listing, struct graph *graph,
                  const struct convention *convention);

#endif

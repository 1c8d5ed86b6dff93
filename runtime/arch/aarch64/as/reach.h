/* Keeping a function's branches and jump tables in reach of their targets as it grows. The compiler
 * chose their forms for the code that it wrote. */
#ifndef SHSTK_ARCH_AARCH64_AS_REACH_H
#define SHSTK_ARCH_AARCH64_AS_REACH_H

#include "runtime/arch/aarch64/as/frame.h"

/* Changes the listing's lines so that each save and reload can have a gate. Returns false, with
 * nothing changed, if that cannot be done. */
bool reach_extend(struct listing *listing, const struct function *function,
                  const struct step *steps);

#endif

/* Keeping a function's branches and jump tables in reach of their targets as it grows. The compiler
 * chose their forms for the code that it wrote. */
#ifndef RUNTIME_CC_AARCH64_REACH_H
#define RUNTIME_CC_AARCH64_REACH_H

#include "runtime/cc/aarch64/frame.h"

/* Changes the listing's lines so that each save and reload can have a gate. Returns false, with
 * nothing changed, if that cannot be done. */
bool reach_extend(struct listing *listing, const struct function *function,
                  const struct step *steps);

#endif

/* A signal may strike a function that has no entry on the software stack: inline code leaves out
 * those that cannot overwrite their return address. That address is then on the ordinary stack. */
#ifndef RUNTIME_LIB_STACKS_INTERRUPTED_H
#define RUNTIME_LIB_STACKS_INTERRUPTED_H

#include "runtime/lib/stacks/entries.h"

/* Copies a software stack's entries, with such addresses in their places. Returns how many. */
size_t shstk_soft_copy_across_signals(struct entries entries, void **frames, size_t max);

#endif

/* Reading the calling thread's shadow stack, of either kind. All of it is safe in a handler. */
#ifndef SHSTK_STACKS_CAPTURE_H
#define SHSTK_STACKS_CAPTURE_H

#include "runtime/stacks/entries.h"

/* The entries of the callers of a function under way, its own return address left out. Returns
 * false if there is no shadow stack. */
bool shstk_entries_above(const void *return_slot, struct entries *entries);

/* The entries of the code that the innermost signal interrupted. */
bool shstk_entries_interrupted(const ucontext_t *context, struct entries *entries);

/* As shstk_capture, starting with the return address in `return_slot`. */
size_t shstk_capture_from(const void *return_slot, void **frames, size_t max);

#endif

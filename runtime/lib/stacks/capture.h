/* Reading the calling thread's shadow stack, of either kind. All of it is safe in a handler. */
#ifndef RUNTIME_LIB_STACKS_CAPTURE_H
#define RUNTIME_LIB_STACKS_CAPTURE_H

#include "runtime/lib/stacks/entries.h"

/* Where a function returns to. `sp` is as for ARCH_CALLER_SP. */
struct caller {
  uintptr_t pc, sp;
};

/* That of the function that uses this. */
#define CALLER() ((struct caller){(uintptr_t)__builtin_return_address(0), ARCH_CALLER_SP()})

/* The entries of the callers of a function under way, its own return address left out. Returns
 * false if there is no shadow stack. */
bool shstk_entries_above(struct caller caller, struct entries *entries);

/* The entries of the code that the innermost signal interrupted. */
bool shstk_entries_interrupted(const ucontext_t *context, struct entries *entries);

/* Copies their return addresses, and returns how many. It may write all `max`. */
size_t shstk_entries_copy(struct entries entries, void **frames, size_t max);

/* As shstk_capture, starting with the caller's address. */
size_t shstk_capture_from(struct caller caller, void **frames, size_t max);

#endif

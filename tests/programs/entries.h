/* The calling thread's software stack, read as <shstk/registry.h> says. A capture would not do for
 * this, since it finds by unwinding whatever the entries lack. */
#ifndef ENTRIES_H
#define ENTRIES_H

#include <shstk.h>

#include "../../runtime/abi/registry.h"

/* The registry would take a system call to search, which a sandbox may forbid. */
extern __thread const struct shstk_soft_stack *shstk_soft_stack
    __attribute__((tls_model("initial-exec")));

static inline __attribute__((always_inline)) const struct shstk_soft_entry *
end_of_entries(const struct shstk_soft_stack *stack) {
  const struct shstk_soft_entry *end = stack->first;
  while (end < stack->limit && end->slot)
    end++;
  return end;
}

SHSTK_UNINSTRUMENTED __attribute__((unused)) static size_t entries_of_callers(void) {
  const struct shstk_soft_stack *stack = shstk_soft_stack;
  return stack ? (size_t)(end_of_entries(stack) - stack->first) : 0;
}

/* The function that uses this counts too, if it is instrumented. */
#define count_entries() shstk_keep_caller(entries_of_callers())

#endif

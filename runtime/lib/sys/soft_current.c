#include "runtime/abi/hooks.h"

#include <stddef.h>

_Static_assert(offsetof(struct shstk_soft_stack, top) == SOFT_TOP &&
                   offsetof(struct shstk_soft_stack, limit) == SOFT_LIMIT &&
                   offsetof(struct shstk_soft_stack, slot_offset) == SOFT_SLOT_OFFSET &&
                   NOTE_HOOKS == SHSTK_NOTE_HOOKS,
               "hooks.h must agree with registry.h");

__thread struct shstk_soft_stack *shstk_soft_current;

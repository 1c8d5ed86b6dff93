/* Recognizing the software stack's hooks, and the functions that call them. Safe in a handler. */
#ifndef SHSTK_UNWIND_HOOKS_H
#define SHSTK_UNWIND_HOOKS_H

#include "runtime/sys/system.h"

bool shstk_soft_in_hook(uintptr_t pc);

/* Whether the function has called an entry hook by the time that it reaches `pc`. False also where
 * that is not known, as in a cold part. */
bool shstk_soft_has_entry_hook(uintptr_t pc);

#endif

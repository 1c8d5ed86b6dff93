/* Recognizing the software stack's hooks, and the functions that call them. Safe in a handler. */
#ifndef RUNTIME_LIB_UNWIND_HOOKS_H
#define RUNTIME_LIB_UNWIND_HOOKS_H

#include "runtime/lib/unwind/walk.h"

bool shstk_soft_in_hook(uintptr_t pc);

/* If the walk is in a hook, or in the runtime under one, moves it to the function that called the
 * hook, and returns true. It is then exact, for around its hooks a function may have no entry. */
bool shstk_soft_leave_hook(struct walk *walk);

/* Whether `pc` lies in a module that has inline code. */
bool shstk_soft_in_inline_module(uintptr_t pc);

/* Whether the function has pushed its entry by the time that it reaches `pc`. False also where that
 * is not known, as in a cold part. */
bool shstk_soft_has_entry(uintptr_t pc);

#endif

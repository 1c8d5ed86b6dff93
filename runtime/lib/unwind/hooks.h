/* Recognizing the software stack's hooks, and the functions that call them. It makes no system
 * call, and is safe in a handler. Before glibc 2.35 it finds none. */
#ifndef RUNTIME_LIB_UNWIND_HOOKS_H
#define RUNTIME_LIB_UNWIND_HOOKS_H

#include "runtime/lib/unwind/cfi.h"

bool shstk_soft_in_hook(uintptr_t pc);

enum has_entry {
  ENTRY_NOT_EXPECTED, /* as in uninstrumented code, and in a cold part, where it is not known */
  ENTRY_LIKELY,
  ENTRY_CERTAIN,
};

/* Whether the function with this CFI has its entry at `pc`: a return address, unless `exact`. */
enum has_entry shstk_soft_has_entry(uintptr_t pc, bool exact, const struct cfi *cfi);

#endif

/* The signal trampoline that the kernel supplies, on an architecture where libc brings none. */
#ifndef RUNTIME_LIB_UNWIND_TRAMPOLINE_H
#define RUNTIME_LIB_UNWIND_TRAMPOLINE_H

#include <stdint.h>

/* Returns its address, or 0. */
uintptr_t shstk_kernel_trampoline_find(void);

#endif

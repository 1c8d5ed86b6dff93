/* A copy of what the runtime needs of the auxiliary vector. The vector itself lies above the first
 * thread's stack, where a long overflow destroys it. */
#ifndef RUNTIME_LIB_SYS_AUXILIARY_H
#define RUNTIME_LIB_SYS_AUXILIARY_H

#include <elf.h>
#include <stdint.h>

void shstk_auxiliary_copy(void);

/* As getauxval, for a type that auxiliary.c lists. */
uintptr_t shstk_auxiliary(unsigned type);

#endif

/* Taking the place of libc's functions. A wrapper is called __wrap_NAME, and reaches the original
 * as
 * __real_NAME, as the linker's --wrap has it. The shared library exports each wrapper as NAME too,
 * and looks the originals up. */
#ifndef SHSTK_SYS_WRAP_H
#define SHSTK_SYS_WRAP_H

#include "runtime/sys/system.h"

#ifdef SHSTK_SHARED
#define ALSO_NAMED(name, wrapper)                                                                  \
  __asm__(".globl " #name "\n.type " #name ", @function\n.set " #name ", " #wrapper)
#else
#define ALSO_NAMED(name, wrapper) _Static_assert(true, "the linker's --wrap gives the name")
#endif

/* Declares the original of a wrapped function, which originals.h must list. */
#define REAL(name) extern __typeof__(name) __real_##name __attribute__((visibility("hidden")))

/* WRAPPER(int, name, (parameters)) { ... } defines what takes the place of libc's `name`. */
#define WRAPPER(type, name, parameters)                                                            \
  ALSO_NAMED(name, __wrap_##name);                                                                 \
  EXPORTED type __wrap_##name parameters

#endif

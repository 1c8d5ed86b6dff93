/* Taking the place of libc's functions. A wrapper is called __wrap_NAME, and reaches the original
 * as __real_NAME, as the linker's --wrap has it in a static program. It is weak there, for the
 * program may wrap the same function itself.
 *
 * The shared library exports each wrapper as NAME alone, and looks the originals up. So the
 * program's own function of that name, or a sanitizer's, comes first as it would before libc's.
 *
 * A flow wrapper is one that a software stack needs: of a jump, a context, vfork or clone. It has a
 * symbol version of ours beside glibc's. A library that is linked with the runtime asks for ours,
 * and so reaches the wrapper even in a program that has loaded libc first. */
#ifndef RUNTIME_LIB_SYS_WRAP_H
#define RUNTIME_LIB_SYS_WRAP_H

#include "runtime/lib/sys/system.h"

#ifdef SHSTK_SHARED
#define WRAPPER_BINDING EXPORTED
#define ALSO_NAMED(name)                                                                           \
  __asm__(".globl " #name "\n.type " #name ", @function\n.set " #name ", __wrap_" #name)
#else
#define WRAPPER_BINDING EXPORTED __attribute__((weak))
#define ALSO_NAMED(name) _Static_assert(true, "the linker's --wrap gives the name")
#endif

#if defined SHSTK_SHARED && LIBC_HAS_VERSIONS
#define VERSION_TEXT(version) #version
#define ALSO_VERSIONED(name, glibcs)                                                               \
  __asm__(".symver __wrap_" #name ", " #name "@@SHSTK_0.5\n"                                       \
          ".symver __wrap_" #name ", " #name "@" VERSION_TEXT(glibcs))
#else
#define ALSO_VERSIONED(name, glibcs) ALSO_NAMED(name)
#endif

/* Declares the original of a wrapped function, which libc/libc.h must list. */
#define REAL(name) extern __typeof__(name) __real_##name __attribute__((visibility("hidden")))

/* WRAPPER(int, name, (parameters)) { ... } defines what takes the place of libc's `name`. */
#define WRAPPER(type, name, parameters)                                                            \
  ALSO_NAMED(name);                                                                                \
  WRAPPER_BINDING type __wrap_##name parameters

#define FLOW_WRAPPER(type, name, parameters)                                                       \
  ALSO_VERSIONED(name, FIRST_GLIBC);                                                               \
  WRAPPER_BINDING type __wrap_##name parameters

#endif

/* The originals that the wrappers call, which libc/libc.h lists. Assembly may include this. */
#ifndef RUNTIME_LIB_SYS_ORIGINALS_H
#define RUNTIME_LIB_SYS_ORIGINALS_H

#include "runtime/lib/libc/libc.h"

#if defined SHSTK_SHARED && !defined __ASSEMBLER__

/* The shared library must look them up. __real_NAME jumps through its address in this table, which
 * the architecture lays out, and ends with a null name. */
struct original {
  const char *name;
  void *address;
};
extern struct original shstk_originals[] __attribute__((visibility("hidden")));

void shstk_originals_resolve(struct original *table);

#endif

#endif

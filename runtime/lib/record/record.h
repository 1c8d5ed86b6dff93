/* The crash record: a block that a crash reporter puts in its minidumps. */
#ifndef RUNTIME_LIB_RECORD_RECORD_H
#define RUNTIME_LIB_RECORD_RECORD_H

#include "runtime/lib/sys/system.h"

#define CRASH_RECORD_BYTES ((size_t)256 << 10)

/* Returns the block, which the first call maps; or null if there is no memory. */
void *shstk_crash_record_open(void);

/* Fills it for a signal that the program's handler is about to get. It takes little of the stack.
 */
void shstk_crash_record_fill(int number, const ucontext_t *context);

#endif

/* Reading memory that another thread may be unmapping. */
#ifndef RUNTIME_LIB_SYS_PEEK_H
#define RUNTIME_LIB_SYS_PEEK_H

#include "runtime/lib/sys/system.h"

/* Copies a page at most. Returns false if it is not mapped. */
bool shstk_peek(void *to, uintptr_t from, size_t size);

#endif

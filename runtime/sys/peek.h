/* Reading memory that another thread may be unmapping. */
#ifndef SHSTK_SYS_PEEK_H
#define SHSTK_SYS_PEEK_H

#include "runtime/sys/system.h"

/* Copies a page at most. Returns false if it is not mapped. */
bool shstk_peek(void *to, uintptr_t from, size_t size);

#endif

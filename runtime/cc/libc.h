/* Which C library a link is with. A runtime suits only the one that it was built for. */
#ifndef RUNTIME_CC_LIBC_H
#define RUNTIME_CC_LIBC_H

#include "runtime/cc/jobs.h"

/* "glibc" or "musl". */
const char *libc_of_link(const struct jobs *jobs);

#endif

/* The seccomp filters that the program has given itself. A system call that one forbids would kill
 * it, so SYSCALL asks here first, and fails with -EPERM in its place. */
#ifndef RUNTIME_LIB_SYS_FILTER_H
#define RUNTIME_LIB_SYS_FILTER_H

#include <linux/filter.h>
#include <stdbool.h>

/* A copy of one. It never changes once it is in force, and is never freed. */
struct filter {
  const struct filter *older;
  const struct sock_filter *code;
};

#pragma GCC visibility push(hidden)

/* Whether any thread has one. Until then, no thread-local storage is touched. */
extern bool shstk_has_filters;

/* The newest of this thread's, and the newest that was given to all threads. Either may be null. */
extern __thread const struct filter *shstk_own_filter;
extern const struct filter *shstk_shared_filter;

/* Whether the program would survive this system call. The hooks call this, with the vector
 * registers live. */
bool shstk_filters_allow(long number, long a, long b, long c, long d, long e, long f);

#pragma GCC visibility pop

#endif

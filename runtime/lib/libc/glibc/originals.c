#include "runtime/lib/sys/originals.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <stdbool.h>
#include <string.h>

#ifdef SHSTK_SHARED

static bool starts_with(const char *name, const char *prefix) {
  return strncmp(name, prefix, strlen(prefix)) == 0;
}

static bool glibc_is_at_least(const char *version) {
  return strverscmp(gnu_get_libc_version(), version) >= 0;
}

/* A lookup that fails would allocate, and leave an error for the program's dlerror. */
static bool is_too_new(const char *name) {
  return (starts_with(name, "pidfd_") && !glibc_is_at_least("2.39")) ||
         (starts_with(name, "epoll_pwait2") && !glibc_is_at_least("2.35"));
}

/* Before glibc 2.36, RTLD_NEXT gives the oldest version of a name, and not the default. The oldest
 * posix_spawn hands any file that it cannot execute to the shell, and the oldest timer_create has
 * another timer_t. */
static void *find_next(const char *name) {
  void *address = dlsym(RTLD_NEXT, name);
  if (address && starts_with(name, "posix_spawn") &&
      address == dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5"))
    return dlvsym(RTLD_NEXT, name, "GLIBC_2.15");
  if (address && starts_with(name, "timer_create") && !glibc_is_at_least("2.36") &&
      address == dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5"))
    return dlvsym(RTLD_NEXT, name, "GLIBC_2.34");
  return address;
}

void shstk_originals_resolve(struct original *table) {
  int saved_errno = errno;
  for (struct original *original = table; original->name; original++) {
    if (is_too_new(original->name))
      continue;
    /* Where only a library needs us, libc can come before us in the order of search. */
    void *address = find_next(original->name) ?: dlsym(RTLD_DEFAULT, original->name);
    __atomic_store_n(&original->address, address, __ATOMIC_RELAXED);
  }
  errno = saved_errno;
}

#endif

#include "runtime/sys/originals.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <stdbool.h>
#include <string.h>

#ifdef SHSTK_SHARED

static bool starts_with(const char *name, const char *prefix) {
  return strncmp(name, prefix, strlen(prefix)) == 0;
}

/* Before glibc 2.36, RTLD_NEXT gives the oldest version of a name, and not the default. The oldest
 * posix_spawn hands any file that it cannot execute to the shell. */
static void *find_next(const char *name) {
  void *address = dlsym(RTLD_NEXT, name);
  if (address && starts_with(name, "posix_spawn") &&
      address == dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5"))
    return dlvsym(RTLD_NEXT, name, "GLIBC_2.15");
  return address;
}

void shstk_originals_resolve(struct original *table) {
  int saved_errno = errno;
  /* A lookup that fails would allocate, and leave an error for the program's dlerror. */
  bool has_pidfd_spawn = strverscmp(gnu_get_libc_version(), "2.39") >= 0;
  for (struct original *original = table; original->name; original++) {
    if (starts_with(original->name, "pidfd_") && !has_pidfd_spawn)
      continue;
    /* Where only a library needs us, libc can come before us in the order of search. */
    void *address = find_next(original->name) ?: dlsym(RTLD_DEFAULT, original->name);
    __atomic_store_n(&original->address, address, __ATOMIC_RELAXED);
  }
  errno = saved_errno;
}

#endif

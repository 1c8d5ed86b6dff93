/* Finds the originals of the wrapped functions. See real.S. */
#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <string.h>

#include "runtime/flow/flow.h"

#ifdef SHSTK_SHARED

struct original {
  const char *name;
  void *address;
};
extern struct original shstk_originals[] __attribute__((visibility("hidden")));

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

void shstk_real_resolve(void) {
  int saved_errno = errno;
  /* A lookup that fails would allocate, and leave an error for the program's dlerror. */
  bool has_pidfd_spawn = strverscmp(gnu_get_libc_version(), "2.39") >= 0;
  for (struct original *original = shstk_originals; original->name; original++) {
    if (starts_with(original->name, "pidfd_") && !has_pidfd_spawn)
      continue;
    /* Where only a library needs us, libc can come before us in the order of search. */
    void *address = find_next(original->name) ?: dlsym(RTLD_DEFAULT, original->name);
    __atomic_store_n(&original->address, address, __ATOMIC_RELAXED);
  }
  errno = saved_errno;
}

#else

/* The linker has found them. libc.a is searched after libshstk.a, and calls wrappers too, so name
 * one in each file that nothing else would pull in. */
__asm__(".globl __wrap__setjmp, __wrap_getcontext, __wrap_vfork\n"
        ".globl __wrap_pthread_create, __wrap_execve, __wrap_signal, __wrap_clone");

void shstk_real_resolve(void) {}

#endif

/* Finds the originals of the wrapped functions. See real.S. */
#include <dlfcn.h>
#include <errno.h>

#include "runtime/flow/flow.h"

#ifdef SHSTK_SHARED

struct original {
  const char *name;
  void *address;
};
extern struct original shstk_originals[] __attribute__((visibility("hidden")));

void shstk_real_resolve(void) {
  int saved_errno = errno;
  for (struct original *original = shstk_originals; original->name; original++) {
    void *address = dlsym(RTLD_NEXT, original->name);
    /* Where only a library needs us, libc can come before us in the order of search. */
    if (!address)
      address = dlsym(RTLD_DEFAULT, original->name);
    __atomic_store_n(&original->address, address, __ATOMIC_RELAXED);
  }
  errno = saved_errno;
}

#else

/* The linker has found them. libc.a is searched after libshstk.a, and calls wrappers too, so name
 * one in each file that nothing else would pull in. */
__asm__(".globl __wrap__setjmp, __wrap_getcontext, __wrap_vfork\n"
        ".globl __wrap_pthread_create, __wrap_execve, __wrap_signal");

void shstk_real_resolve(void) {}

#endif

#include "runtime/lib/sys/originals.h"

#include <dlfcn.h>
#include <errno.h>

#ifdef SHSTK_SHARED

void shstk_originals_resolve(struct original *table) {
  int saved_errno = errno;
  for (struct original *original = table; original->name; original++) {
    void *address = dlsym(RTLD_NEXT, original->name);
    /* Where only a library needs us, libc comes before us in the order of search. The program's
     * dlerror must not tell of that. */
    if (!address) {
      dlerror();
      address = dlsym(RTLD_DEFAULT, original->name);
    }
    __atomic_store_n(&original->address, address, __ATOMIC_RELAXED);
  }
  errno = saved_errno;
}

#endif

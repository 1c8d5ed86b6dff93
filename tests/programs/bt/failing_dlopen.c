// Has the loader fail twice, and then really crashes.
#include <dlfcn.h>
#include <stddef.h>

static int *volatile nowhere;

int main(void) {
  if (dlopen("/no/such/library.so", RTLD_NOW) || dlsym(RTLD_DEFAULT, "no_such_symbol"))
    return 1;
  return *nowhere;
}

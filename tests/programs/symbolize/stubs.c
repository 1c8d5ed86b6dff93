// Calls two IFUNCs, the C library's and its own, so that even a static build has PLT stubs.
#include <string.h>

static int chosen(void) {
  return 0;
}

static int (*resolve_own(void))(void) {
  return chosen;
}

int own(void) __attribute__((ifunc("resolve_own")));

int main(int argc, char **argv) {
  volatile size_t length = strlen(argv[argc - 1]);
  return own() + !length;
}

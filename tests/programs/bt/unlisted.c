// Crashes in a callback of qsort, under a function that may be in a library. With -DLIBRARY this is
// that library, and with -DLOADS a program that loads the one named by its argument, after it has
// filled as many MiB of heap as the next argument says.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#ifndef LOADS
static int compare(const void *left, const void *right) {
  return **(int *const *)left - **(int *const *)right;
}

__attribute__((noinline)) int sort(void) {
  int *volatile items[2] = {NULL, NULL};
  qsort((void *)items, 2, sizeof *items, compare);
  return items[0] != NULL;
}
#endif

#ifdef LOADS
int main(int count, char **arguments) {
  int (*sort)(void) = (int (*)(void))dlsym(dlopen(arguments[1], RTLD_NOW), "sort");
  for (int i = 0; count > 2 && i < 16 * atoi(arguments[2]); i++) {
    char *volatile block = malloc(64 << 10);
    memset(block, 1, 64 << 10);
  }
  return sort() + 1;
}
#elif !defined(LIBRARY)
int main(void) {
  return sort() + 1;
}
#endif

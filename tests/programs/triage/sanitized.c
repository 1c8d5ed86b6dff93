// Bugs that a sanitizer reports, each by another way through its runtime. The argument names one.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

const char *__asan_default_options(void) {
  return "abort_on_error=1:disable_coredump=0:symbolize=0";
}

APART int load(char *block) {
  return block[20];
}

APART int copy(char *block, const char *text) {
  return *strcpy(block, text);
}

APART int print(char *block) {
  return printf("%s%s", block, block) + 1;
}

APART int compare(char *block, const char *text) {
  return memcmp(block, text, strlen(text)) > 0;
}

APART int release(char *block) {
  free(block);
  return 1;
}

int main(int count, char **arguments) {
  char *block = memset(malloc(10), 'x', 10);
  const char *name = arguments[count - 1];
  if (strcmp(name, "load") == 0)
    return load(block);
  if (strcmp(name, "copy") == 0)
    return copy(block, arguments[0]);
  if (strcmp(name, "print") == 0)
    return print(block);
  if (strcmp(name, "compare") == 0)
    return compare(block, arguments[0]);
  return release(block) + release(block);
}

// A small crash whose trace runs through the C library twice.
#include "probe.h"

#include <stdlib.h>

INLINED void check(int value) {
  if (value < 0)
    abort();
}

static int compare(const void *left, const void *right) {
  check(*(const int *)left);
  return *(const int *)left - *(const int *)right;
}

int main(int argc, char **argv) {
  (void)argv;
  int values[] = {-argc, -2, -3};
  qsort(values, 3, sizeof *values, compare);
  return values[0];
}

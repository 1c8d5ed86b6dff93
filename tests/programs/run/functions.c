// Three functions that make calls, and one leaf. NAME is the first, so that copies can be linked.
#include <stdio.h>

#ifndef NAME
#define NAME main
#endif

__attribute__((noinline)) static int leaf(int number) {
  return number * number;
}

__attribute__((noinline)) static int inner(int number) {
  return leaf(puts("it ran") + number) + 1;
}

__attribute__((noinline)) static int outer(int number) {
  return inner(getchar() + number) + 1;
}

int NAME(void) {
  return outer(getchar()) == 0;
}

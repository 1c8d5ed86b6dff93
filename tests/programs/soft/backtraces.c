/* backtraces [smash]: prints what backtrace and unw_backtrace give in a callback of qsort's. */
#include <execinfo.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../runtime/machine.h"

int unw_backtrace(void **frames, int max);

static int smashes;

__attribute__((noinline)) static void print_traces(void) {
  int (*const ways[])(void **, int) = {backtrace, unw_backtrace};
  for (int i = 0; i < 2; i++) {
    void *frames[32];
    backtrace_symbols_fd(frames, ways[i](frames, 32), STDOUT_FILENO);
    backtrace_symbols_fd(frames, ways[i](frames, 1) + ways[i](frames, 0), STDOUT_FILENO);
  }
}

static int compare(const void *left, const void *right) {
  (void)left, (void)right;
  USE_RETURN_SLOT;
  if (smashes)
    ((void *volatile *)__builtin_frame_address(0))[1] = (void *)0x41414141;
  print_traces();
  _exit(0);
}

int main(int argc, char **argv) {
  smashes = argc > 1;
  qsort(argv, 2, 1, compare);
  return 1;
}

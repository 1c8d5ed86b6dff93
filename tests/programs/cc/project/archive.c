#include "project.h"

__attribute__((noinline)) int in_archive(int (*callback)(void)) {
  double step = 1; /* with -g, Clang writes this value's raw bytes into its assembly's comments */
  int depth = in_library(callback);
  step += depth;
  return (int)step;
}

__attribute__((noinline)) void smash(void) {
#ifdef __aarch64__
  __asm__ volatile("" ::: "x30"); /* or the return address would stay in that register */
#endif
  void *volatile *volatile frame = __builtin_frame_address(0);
  frame[1] = (void *)0x4141414141414141;
}

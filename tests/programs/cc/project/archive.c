#include "project.h"

__attribute__((noinline)) int in_archive(int (*callback)(void)) {
  return in_library(callback) + 1;
}

__attribute__((noinline)) void smash(void) {
  void *volatile *volatile frame = __builtin_frame_address(0);
  frame[1] = (void *)0x4141414141414141;
}

// Catches an exception, and says how many frames it then sees. It calls from a large uninstrumented
// frame, so that entries of the calls that ended would show.
#include <cstdio>
#include <shstk.h>

__attribute__((noinline)) static void fail(int depth) {
  if (depth == 0)
    throw depth;
  if (depth > 0)
    fail(depth - 1);
  __asm__ volatile("");
}

SHSTK_UNINSTRUMENTED static size_t count_frames() {
  void *frames[512];
  return shstk_capture(frames, 512);
}

__attribute__((noinline)) static int depth_report() {
  try {
    fail(3);
  } catch (int) {
  }
  return std::printf("%zu frames\n", count_frames()) < 0;
}

int main() {
  return 2 * depth_report();
}

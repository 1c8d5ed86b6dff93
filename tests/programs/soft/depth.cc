// Exports a function that catches an exception, and says how many frames it then sees. It calls
// from a large uninstrumented frame, so that entries of the calls that ended would show.
#include <cstdio>
#include <shstk.h>

__attribute__((noinline)) static void fail(int depth) {
  if (depth == 0)
    throw depth;
  if (depth > 0)
    fail(depth - 1);
  __asm__ volatile("");
}

__attribute__((noinline, no_instrument_function)) static size_t count_frames() {
  void *frames[512];
  return shstk_capture(frames, 512);
}

extern "C" __attribute__((noinline)) int depth_report() {
  try {
    fail(3);
  } catch (int) {
  }
  return std::printf("%zu frames\n", count_frames()) < 0;
}

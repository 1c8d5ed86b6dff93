// Catches exceptions, through whichever unwinder it is linked with, and counts its frames.
#include <cstdio>
#include <cstdlib>
#include <shstk.h>

static int destroyed;

struct Guard {
  ~Guard() { destroyed++; }
};

__attribute__((noinline)) static void fail(int depth) {
  Guard guard;
  if (depth == 0)
    throw depth;
  if (depth > 0)
    fail(depth - 1);
}

__attribute__((noinline)) static void attempt(int depth, int times) {
  while (times--) {
    try {
      fail(depth);
    } catch (int) {
    }
  }
}

int main(int argc, char **argv) {
  void *frames[64];
  size_t before = shstk_capture(frames, 64);
  for (int depth = 0; depth < 4; depth++)
    attempt(depth, argc > 1 ? static_cast<int>(std::strtol(argv[1], nullptr, 10)) : 2);
  size_t after = shstk_capture(frames, 64);
  std::printf("%d destroyed, %s\n", destroyed, after == 0 ? "off" : after == before ? "true" : "false");
}

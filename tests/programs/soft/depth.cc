// Catches an exception, and says how many entries there are then.
#include <cstdio>

#include "../entries.h"

__attribute__((noinline)) static void fail(int depth) {
  if (depth == 0)
    throw depth;
  if (depth > 0)
    fail(depth - 1);
  __asm__ volatile("");
}

__attribute__((noinline)) static int depth_report() {
  try {
    fail(3);
  } catch (int) {
  }
  return std::printf("%zu entries\n", count_entries()) < 0;
}

int main() {
  return 2 * depth_report();
}

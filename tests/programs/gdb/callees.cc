// Has functions for a debugger to call. It prints "done" if it comes back from stop_here unharmed.
#include <cstdio>
#include <shstk.h>

extern "C" {
int twice(int number) {
  return 2 * number;
}

int nested(int number) {
  return twice(number) + twice(1);
}

int crashes(int *nowhere) {
  return *nowhere;
}

int throws() {
  throw 1;
}

void stop_here() {}
}

int main() {
  if (shstk_enable())
    return 77;
  stop_here();
  void *frame;
  std::puts(shstk_capture(&frame, 1) ? "done" : "the shadow stack is off");
}

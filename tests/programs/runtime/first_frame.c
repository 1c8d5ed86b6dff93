/* Turns the shadow stack on in a constructor if it can, and captures from tail position. */
#include <shstk.h>
#include <stdio.h>

static int enabled;

__attribute__((constructor)) static void enable(void) {
  enabled = shstk_enable();
}

static void *frames[8];

__attribute__((noinline)) size_t capture_last(void) {
  return shstk_capture(frames, 8); // @capture
}

extern char __executable_start[];

int main(void) {
  size_t count = capture_last(); // @main
  printf("%d %s\n", enabled, shstk_strerror(enabled));
  for (size_t i = 0; i < count && i < 2; i++)
    printf("%#tx\n", (char *)frames[i] - 1 - __executable_start);
  return 0;
}

// Overflows the lower of two adjacent buffers with text or noise, and then clears that buffer.
#include <stdint.h>
#include <string.h>

static void parse(int with_noise) {
  char first[32], second[32];
  static char *lower, *at, *end;
  static int is_noise;
  is_noise = with_noise;
  lower = (uintptr_t)first < (uintptr_t)second ? first : second;
  end = (char *)__builtin_frame_address(0) + 2 * sizeof(void *);
  for (at = lower; at < end; at++)
    *at = (char)(is_noise ? 0x80 | (at - lower) * (at - lower + 11) * 37 % 127 : 'z');
  memset(lower, 0, sizeof first);
  __builtin_trap();
}

int main(int argc, char **argv) {
  parse(argc > 1 && strcmp(argv[1], "noise") == 0);
}

// The program of the transcripts in docs/logging.md, with its calls on the lines they show.
#include <stdlib.h>

static inline __attribute__((always_inline)) void check_length(int length) {
  if (length > 1)
#line 12 "/src/server.c"
    abort();
}

static void parse(int length) {
#line 21
  check_length(length);
}

int main(int argc, char **argv) {
  (void)argv;
#line 43
  parse(argc);
  return 0;
}

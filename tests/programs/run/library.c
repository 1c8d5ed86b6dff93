// Leaves a trace of having been run.
#include <stdio.h>

__attribute__((constructor)) static void announce(void) {
  puts("library ran");
}

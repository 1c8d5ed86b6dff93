// Inlined calls, and functions that an optimizer splits, copies or discards.
#include "probe.h"

#define TEN(code) code code code code code code code code code code

// With --gc-sections its debug information is left at address 0, and stretches over the rest.
void never_called(void) { // NOLINT(readability-function-size)
  TEN(TEN(TEN(sink = 1; sink = 2; sink = 3;)))
}

INLINED void innermost(void) {
  PROBE("inlined"); // @innermost
}

INLINED void middle(void) {
  for (int i = 0; i < 1 + (sink < 0); i++)
    innermost(); // @middle
}

FRAME void outer(void) {
  middle(); // @outer
}

FRAME __attribute__((cold)) void complain(void) {
  sink = 0;
}

FRAME void has_cold_part(int count) {
  if (count > 0) {
    complain();
    PROBE("cold"); // @cold
    complain();
  }
  sink = count;
}

static FRAME void specialized(const char *label, int step) {
  PROBE(label); // @specialized
  sink += step;
}

int main(int argc, char **argv) {
  (void)argv;
  outer();
  has_cold_part(argc);
  specialized("clone", 3);
  PROBE("main"); // @main
  print_maps();
  return 0;
}

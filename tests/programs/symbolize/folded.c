// Identical functions, which a linker may fold into one.
#include "probe.h"

FRAME void first(const char *label) {
  probe(label); // @first
  sink = 0;
}

FRAME void second(const char *label) {
  probe(label); // @second
  sink = 0;
}

int main(void) {
  first("first");
  second("second");
  return 0;
}

// The library of reading.c. Its exported functions are called through the PLT, even by each other.
#include "reading.h"

FUNCTION void library_entry(void (*callback)(void)) {
  callback();
  KEEP(0);
}

FUNCTION void library_parse(void (*crash)(void)) {
  char name[32];
  KEEP(name);
  SMASH(name);
  crash();
  KEEP(name);
}

FUNCTION void library_smash(void (*crash)(void)) {
  library_parse(crash);
  KEEP(0);
}

// Stands for a prebuilt library.
#include "bt/gaps.h"

#include <string.h>
#include <unistd.h>

FUNCTION static void copy_tag(size_t length) {
  char tag[32];
  char *volatile start = tag;
  memset(start, 'A', length);
  USE(tag);
  __builtin_trap();
}

void library_parse(size_t length) {
  copy_tag(length);
  USE(0);
}

FUNCTION static void relay(void (*function)(void)) {
  function();
  USE(0);
}

void library_call(void (*function)(void)) {
  relay(function);
  USE(0);
}

// As a copy does whose destination lies just beneath its caller's frame.
void library_clear_own_slot(void) {
  memset(OWN_SLOT - 1, 'B', 2 * sizeof(void *));
  library_wait(-1);
  USE(0);
}

FUNCTION int library_wait(int descriptor) {
  char word;
  if (descriptor >= 0 && write(descriptor, "", 1) < 0)
    return 0;
  return (int)read(descriptor, &word, 1) + 1;
}

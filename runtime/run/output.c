#include "runtime/run/output.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/abi/settings.h"

void *must_have(void *memory) {
  if (!memory) {
    fputs("shstk-run: out of memory\n", stderr);
    exit(SHSTK_EXIT_FAILURE);
  }
  return memory;
}

char *formatted(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text;
  int length = vasprintf(&text, format, arguments);
  va_end(arguments);
  return must_have(length < 0 ? NULL : text);
}

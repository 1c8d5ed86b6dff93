#include "common/complain.h"

#include "common/text.h"

#include <stdarg.h>

static const char *program_name;
static void (*before_complaint)(void);

void complain_as(const char *program, void (*prepare)(void)) {
  program_name = program;
  before_complaint = prepare;
}

void complain(const char *format, ...) {
  char message[8192];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  if (before_complaint)
    before_complaint();
  fprintf(stderr, "%s: ", program_name);
  text_write_escaped(stderr, message);
  fputc('\n', stderr);
}

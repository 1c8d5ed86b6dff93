#include "symbolize/base/error.h"

#include "symbolize/base/array.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  MAX_WARNINGS = 256
};

void error_record(struct error *error, enum error_kind kind, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  error->kind = kind;
  vsnprintf(error->message, sizeof error->message, format, arguments);
  va_end(arguments);
}

static bool warnings_contain(const struct warnings *warnings, const char *message) {
  for (size_t i = 0; i < warnings->count; i++)
    if (strcmp(warnings->messages[i], message) == 0)
      return true;
  return false;
}

void warnings_add(struct warnings *warnings, const char *format, ...) {
  if (warnings->count > MAX_WARNINGS)
    return;
  if (warnings->count == MAX_WARNINGS)
    format = "further warnings are left out; deal with those above first";

  char *message = NULL;
  va_list arguments;
  va_start(arguments, format);
  int length = vasprintf(&message, format, arguments);
  va_end(arguments);
  if (length < 0)
    return;

  char **slot = NULL;
  if (!warnings_contain(warnings, message))
    slot = ARRAY_APPEND(warnings->messages, warnings->count);
  if (slot)
    *slot = message;
  else
    free(message);
}

void warnings_free(struct warnings *warnings) {
  for (size_t i = 0; i < warnings->count; i++)
    free(warnings->messages[i]);
  free(warnings->messages);
  *warnings = (struct warnings){0};
}

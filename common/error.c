#include "common/error.h"

#include "common/array.h"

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

void *allocate_zeroed(size_t size, struct error *error) {
  void *memory = calloc(1, size);
  if (!memory)
    (void)error_no_memory(error);
  return memory;
}

static bool warnings_contain(const struct warnings *warnings, const char *message) {
  for (size_t i = 0; i < warnings->count; i++)
    if (strcmp(warnings->messages[i], message) == 0)
      return true;
  return false;
}

static void keep(struct warnings *warnings, const char *message) {
  if (warnings->count == MAX_WARNINGS)
    message = "further warnings are left out; deal with those above first";
  if (warnings->count > MAX_WARNINGS || warnings_contain(warnings, message))
    return;
  char *copy = strdup(message);
  if (!copy || !ARRAY_PUSH(warnings->messages, warnings->count, copy))
    free(copy);
}

void warnings_add(struct warnings *warnings, const char *format, ...) {
  char *message = NULL;
  va_list arguments;
  va_start(arguments, format);
  int length = vasprintf(&message, format, arguments);
  va_end(arguments);
  if (length < 0)
    return;
  keep(warnings, message);
  if (warnings->echo && *warnings->echo)
    keep(*warnings->echo, message);
  free(message);
}

void warnings_add_all(struct warnings *warnings, const struct warnings *more) {
  for (size_t i = 0; i < more->count; i++)
    warnings_add(warnings, "%s", more->messages[i]);
}

void warnings_free(struct warnings *warnings) {
  for (size_t i = 0; i < warnings->count; i++)
    free(warnings->messages[i]);
  free(warnings->messages);
  *warnings = (struct warnings){0};
}

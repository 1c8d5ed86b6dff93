// Giving a saved report the functions, lines and inlined calls that it lacks.
#ifndef SYMBOLIZE_CLI_REPORT_NAMES_H
#define SYMBOLIZE_CLI_REPORT_NAMES_H

#include "symbolize/cli/resolver.h"

#include <jansson.h>
#include <string.h>

// Inlined calls become frames, and the fields that count frames follow. Whatever is not shaped as
// the schema says is left as it is. False if memory runs out.
bool report_add_names(struct resolver *resolver, json_t *report);

// NULL where the field is absent, or no string.
static inline const char *report_text_field(const json_t *object, const char *key) {
  return json_string_value(json_object_get(object, key));
}

static inline bool report_flag(const json_t *object, const char *key) {
  return json_is_true(json_object_get(object, key));
}

#endif

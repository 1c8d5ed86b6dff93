#include "symbolize/cli/saved_report.h"

#include "common/array.h"
#include "common/json_writer.h"

#include <ctype.h>

static bool fits_a_line(json_t *object) {
  const char *key;
  json_t *member;
  json_object_foreach(object, key, member) {
    if (json_is_object(member) || (json_is_array(member) && strcmp(key, "other_pcs") != 0))
      return false;
  }
  return true;
}

// Writes in shstk-bt's layout and with its escapes, which keep a terminal safe. The recursion ends
// because Jansson bounds the depth of what it parses.
static void write_value(struct json *json, const char *key, json_t *value) {
  json_t *inner;
  if (json_is_object(value)) {
    fits_a_line(value) ? json_open_line(json, key) : json_open(json, key, '{');
    json_object_foreach(value, key, inner) write_value(json, key, inner);
    json_close(json, '}');
  } else if (json_is_array(value)) {
    json_open(json, key, '[');
    for (size_t i = 0; (inner = json_array_get(value, i)); i++)
      write_value(json, NULL, inner);
    json_close(json, ']');
  } else if (json_string_length(value)) {
    json_put_string(json, key, json_string_value(value));
  } else {
    AUTO_FREE char *text = json_dumps(value, JSON_ENCODE_ANY);
    json_put_raw(json, key, text ?: "null");
  }
}

static bool fill_in(struct resolver *resolver, json_t *report, struct ignore_list ignored,
                    FILE *out, struct error *error) {
  if (json_integer_value(json_object_get(report, "schema")) != 1 ||
      !json_is_array(json_object_get(report, "threads")))
    return error_set(error, ERROR_UNSUPPORTED,
                     "it is JSON, but no report of schema 1; save one with shstk-bt --json");
  if (!json_is_array(json_object_get(report, "modules")))
    warnings_add(resolver->options.warnings,
                 "no names for a report that lists no modules, since their builds are unknown; "
                 "save it again with shstk-bt 0.3 or later");
  else if (!report_add_names(resolver, report) || !report_renew_signature(report, ignored))
    return error_no_memory(error);
  write_value(&(struct json){.out = out}, NULL, report);
  return true;
}

bool saved_reports_fill_in(struct resolver *resolver, struct text text, struct ignore_list ignored,
                           FILE *out, struct error *error) {
  size_t lines_before = 0;
  do {
    json_error_t problem;
    json_t *report = json_loadb(text.start, text_length(text), JSON_DISABLE_EOF_CHECK, &problem);
    if (!report)
      return error_set(error, ERROR_CORRUPT,
                       "line %zu: the report is cut short or is not JSON: %s; get a fresh copy",
                       lines_before + (size_t)problem.line, problem.text);
    bool done = fill_in(resolver, report, ignored, out, error);
    json_decref(report);
    if (!done)
      return false;
    for (const char *end = text.start + problem.position;
         text.start < end || (text.start < text.end && isspace((unsigned char)*text.start));)
      lines_before += *text.start++ == '\n';
  } while (text_length(text));
  return true;
}

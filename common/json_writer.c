#include "common/json_writer.h"

#include "common/text.h"

#include <inttypes.h>
#include <string.h>

static void break_line(struct json *json) {
  fputc_unlocked('\n', json->out);
  for (int i = 0; i < 2 * json->depth; i++)
    fputc_unlocked(' ', json->out);
}

static void start_value(struct json *json, const char *key) {
  if (json->needs_comma)
    fputs_unlocked(json->one_line_from ? ", " : ",", json->out);
  if (json->depth && !json->one_line_from)
    break_line(json);
  if (key) {
    text_write_json(json->out, key);
    fputs_unlocked(": ", json->out);
  }
  json->needs_comma = true;
}

void json_open(struct json *json, const char *key, char bracket) {
  start_value(json, key);
  fputc_unlocked(bracket, json->out);
  json->depth++;
  json->needs_comma = false;
}

void json_open_line(struct json *json, const char *key) {
  json_open(json, key, '{');
  json->one_line_from = json->one_line_from ?: json->depth;
}

void json_close(struct json *json, char bracket) {
  json->depth--;
  if (json->needs_comma && !json->one_line_from)
    break_line(json);
  if (json->depth < json->one_line_from)
    json->one_line_from = 0;
  fputc_unlocked(bracket, json->out);
  json->needs_comma = true;
  if (!json->depth)
    fputc_unlocked('\n', json->out);
}

void json_put_raw(struct json *json, const char *key, const char *text) {
  start_value(json, key);
  for (; *text && strcmp(text, "\n") != 0; text++)
    *text == '\n' ? break_line(json) : (void)fputc_unlocked(*text, json->out);
}

void json_put_null(struct json *json, const char *key) {
  json_put_string(json, key, NULL);
}

void json_put_bool(struct json *json, const char *key, bool value) {
  start_value(json, key);
  fputs_unlocked(value ? "true" : "false", json->out);
}

void json_put_number(struct json *json, const char *key, int64_t value) {
  start_value(json, key);
  fprintf(json->out, "%" PRId64, value);
}

void json_put_address(struct json *json, const char *key, uint64_t value) {
  start_value(json, key);
  fprintf(json->out, "\"0x%" PRIx64 "\"", value);
}

void json_put_string(struct json *json, const char *key, const char *value) {
  start_value(json, key);
  text_write_json(json->out, value && *value ? value : NULL);
}

void json_put_strings(struct json *json, const char *key, const char *const *values, size_t count) {
  json_open(json, key, '[');
  for (size_t i = 0; i < count; i++)
    json_put_string(json, NULL, values[i]);
  json_close(json, ']');
}

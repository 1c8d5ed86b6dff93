// JSON, written as it is made. The libraries build a tree first, which a million frames rule out.
#ifndef COMMON_JSON_WRITER_H
#define COMMON_JSON_WRITER_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct json {
  FILE *out;
  int depth;
  int one_line_from; // the depth from which on no line is broken; 0 for none
  bool needs_comma;
};

// In each of these, the key is NULL for an element of an array.

// `bracket` is '{' or '['.
void json_open(struct json *json, const char *key, char bracket);
// An object that stays on one line.
void json_open_line(struct json *json, const char *key);
void json_close(struct json *json, char bracket);

// A value that is JSON already.
void json_put_raw(struct json *json, const char *key, const char *text);

void json_put_null(struct json *json, const char *key);
void json_put_bool(struct json *json, const char *key, bool value);
void json_put_number(struct json *json, const char *key, int64_t value);
void json_put_address(struct json *json, const char *key, uint64_t value);
// null for NULL or an empty string.
void json_put_string(struct json *json, const char *key, const char *value);
void json_put_strings(struct json *json, const char *key, const char *const *values, size_t count);

#endif

// JSON, written as it is made. The libraries build a tree first, which a million frames rule out.
#ifndef COREDUMP_REPORT_JSON_WRITER_H
#define COREDUMP_REPORT_JSON_WRITER_H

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

void json_null(struct json *json, const char *key);
void json_bool(struct json *json, const char *key, bool value);
void json_number(struct json *json, const char *key, int64_t value);
void json_address(struct json *json, const char *key, uint64_t value);
// null for NULL or an empty string.
void json_string(struct json *json, const char *key, const char *value);

#endif

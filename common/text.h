// Writing text that came from a core, a binary or a log, so that it stays text. The stream
// is not locked, so no other thread may be using it.
#ifndef COMMON_TEXT_H
#define COMMON_TEXT_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

// Either string may be NULL.
static inline bool strings_equal(const char *a, const char *b) {
  return a && b ? strcmp(a, b) == 0 : a == b;
}

static inline bool starts_with(const char *text, const char *start) {
  return strncmp(text, start, strlen(start)) == 0;
}

static inline const char *plural(uint64_t count) {
  return count == 1 ? "" : "s";
}

// The length of the well-formed UTF-8 sequence that starts `size` bytes, or 0 if there is none.
// `size` is at least 1.
size_t utf8_decode(const uint8_t *bytes, size_t size, uint32_t *code);

// For a terminal or a log: C0 and C1 controls, DEL, bidirectional overrides and bytes that are not
// UTF-8 come out as \xNN.
void text_write_escaped(FILE *out, const char *text);

// The same as a string from malloc; NULL if memory runs out.
char *text_escape(const char *text);

// A JSON string in valid UTF-8, or null for NULL. A byte that is not UTF-8 becomes the four
// characters \xNN, and controls become \uNNNN.
void text_write_json(FILE *out, const char *text);

// Closes what open_memstream returned, even NULL. Returns its text, or NULL if memory ran out.
char *text_close_stream(FILE *memory, char *const *text);

#endif

#include "common/text.h"

#include <stdlib.h>

#include <stdbool.h>

// By hand, because mbrtowc depends on the locale, which belongs to the program that links us.
size_t utf8_decode(const uint8_t *bytes, size_t size, uint32_t *code) {
  static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
  if (bytes[0] < 0x80) {
    *code = bytes[0];
    return 1;
  }
  if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
    return 0;
  size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
  *code = bytes[0] & (0x7f >> length);
  for (size_t i = 1; i < length; i++) {
    if (i == size || (bytes[i] & 0xc0) != 0x80)
      return 0;
    *code = *code << 6 | (bytes[i] & 0x3f);
  }
  bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
  return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

static bool is_control(uint32_t code) {
  bool changes_layout = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return code < 0x20 || (code >= 0x7f && code <= 0x9f) || changes_layout;
}

// The length of the start of `bytes` that is printable ASCII and no JSON syntax.
static size_t plain_length(const unsigned char *bytes) {
  size_t length = 0;
  while (bytes[length] >= 0x20 && bytes[length] < 0x7f && bytes[length] != '"' &&
         bytes[length] != '\\')
    length++;
  return length;
}

static void write_text(FILE *out, const char *text, bool json) {
  const unsigned char *bytes = (const unsigned char *)text;
  while (*bytes) {
    size_t length = plain_length(bytes);
    if (length) {
      fwrite_unlocked(bytes, 1, length, out);
      bytes += length;
      continue;
    }
    uint32_t code = 0;
    length = utf8_decode(bytes, SIZE_MAX, &code); // the final NUL ends any sequence
    if (!length || (is_control(code) && !json)) {
      fprintf(out, json ? "\\\\x%02x" : "\\x%02x", *bytes++);
      continue;
    }
    if (is_control(code))
      fprintf(out, "\\u%04x", code);
    else if (json && length == 1)
      fprintf(out, "\\%c", *bytes);
    else
      fwrite_unlocked(bytes, 1, length, out);
    bytes += length;
  }
}

void text_write_escaped(FILE *out, const char *text) {
  write_text(out, text, false);
}

char *text_close_stream(FILE *memory, char *const *text) {
  if (!memory)
    return NULL;
  bool failed = ferror(memory);
  if (fclose(memory) == 0 && !failed)
    return *text;
  free(*text);
  return NULL;
}

char *text_escape(const char *text) {
  char *escaped = NULL;
  FILE *memory = open_memstream(&escaped, &(size_t){0});
  if (memory)
    text_write_escaped(memory, text);
  return text_close_stream(memory, &escaped);
}

void text_write_json(FILE *out, const char *text) {
  if (!text) {
    fputs_unlocked("null", out);
    return;
  }
  fputc_unlocked('"', out);
  write_text(out, text, true);
  fputc_unlocked('"', out);
}

#include "symbolize/cli/scan.h"

#include <string.h>

static bool is_blank(char character) {
  return character == ' ' || character == '\t';
}

struct text text_trim(struct text text) {
  while (text.start < text.end && is_blank(text.start[0]))
    text.start++;
  while (text.start < text.end && is_blank(text.end[-1]))
    text.end--;
  return text;
}

const char *text_find(struct text text, const char *literal) {
  size_t length = strlen(literal);
  for (; (text.start = memchr(text.start, literal[0], text_length(text))); text.start++)
    if (text_length(text) >= length && memcmp(text.start, literal, length) == 0)
      return text.start;
  return NULL;
}

const char *text_find_last(struct text text, const char *literal) {
  const char *last = NULL;
  for (const char *found; (found = text_find(text, literal)); text.start = found + 1)
    last = found;
  return last;
}

bool is_word_character(char character) {
  int lower = character | 0x20;
  return (lower >= 'a' && lower <= 'z') || (character >= '0' && character <= '9') ||
         character == '_';
}

bool scan_hex_byte(struct text *text, unsigned char *byte) {
  uint64_t value;
  struct text pair = {text->start, text->start + (text_length(*text) >= 2 ? 2 : 0)};
  if (!scan_digits(&pair, 16, &value) || text_length(pair))
    return false;
  text->start = pair.end;
  *byte = (unsigned char)value;
  return true;
}

struct build_id scan_build_id(struct text *text) {
  struct build_id id = {0};
  while (id.size < sizeof id.bytes && scan_hex_byte(text, &id.bytes[id.size]))
    id.size++;
  return id;
}

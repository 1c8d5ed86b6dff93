#include "common/maps.h"

/* What is left of a line. Each take_ function advances it past what it has matched. */
struct cursor {
  const char *at, *end;
};

static bool take_literal(struct cursor *cursor, const char *literal) {
  const char *at = cursor->at;
  for (; *literal; literal++, at++)
    if (at == cursor->end || *at != *literal)
      return false;
  cursor->at = at;
  return true;
}

static bool take_blanks(struct cursor *cursor) {
  const char *start = cursor->at;
  while (cursor->at < cursor->end && (*cursor->at == ' ' || *cursor->at == '\t'))
    cursor->at++;
  return cursor->at > start;
}

/* 16 for a character that is no digit. */
static unsigned digit_value(char character) {
  if (character >= '0' && character <= '9')
    return (unsigned)(character - '0');
  char lower = (char)(character | ('a' - 'A'));
  return lower >= 'a' && lower <= 'f' ? (unsigned)(lower - 'a' + 10) : 16;
}

static bool take_digits(struct cursor *cursor, unsigned base, uint64_t *number) {
  const char *start = cursor->at;
  uint64_t value = 0;
  for (unsigned digit; cursor->at < cursor->end && (digit = digit_value(*cursor->at)) < base;) {
    if (__builtin_mul_overflow(value, base, &value) || __builtin_add_overflow(value, digit, &value))
      return false;
    cursor->at++;
  }
  *number = value;
  return cursor->at > start;
}

static bool take_hex(struct cursor *cursor, uint64_t *number) {
  if (!take_literal(cursor, "0x"))
    take_literal(cursor, "0X");
  return take_digits(cursor, 16, number);
}

static bool take_flag(struct cursor *cursor, const char *set, const char *clear, bool *flag) {
  *flag = take_literal(cursor, set);
  return *flag || take_literal(cursor, clear);
}

static bool take_permissions(struct cursor *cursor, struct maps_line *line) {
  return take_flag(cursor, "r", "-", &line->readable) &&
         take_flag(cursor, "w", "-", &line->writable) &&
         take_flag(cursor, "x", "-", &line->executable) &&
         (take_flag(cursor, "s", "p", &line->shared) || take_literal(cursor, "-"));
}

bool shstk_maps_parse(const char *text, size_t length, struct maps_line *line) {
  struct cursor cursor = {text, text + length - (length && text[length - 1] == '\n')};
  take_blanks(&cursor);
  bool parsed = take_hex(&cursor, &line->start) && take_literal(&cursor, "-") &&
                take_hex(&cursor, &line->end) && take_blanks(&cursor) &&
                take_permissions(&cursor, line) && take_blanks(&cursor) &&
                take_hex(&cursor, &line->offset) && take_blanks(&cursor) &&
                take_hex(&cursor, &line->major) && take_literal(&cursor, ":") &&
                take_hex(&cursor, &line->minor) && take_blanks(&cursor) &&
                take_digits(&cursor, 10, &line->inode);
  take_blanks(&cursor);
  line->path = cursor.at;
  line->path_length = (size_t)(cursor.end - cursor.at);
  return parsed;
}

/* The kernel escapes a newline, and nothing else. */
void shstk_maps_copy_path(const struct maps_line *line, char *to, size_t capacity) {
  struct cursor cursor = {line->path, line->path + line->path_length};
  for (; cursor.at < cursor.end && capacity > 1; capacity--, to++) {
    if (take_literal(&cursor, "\\012"))
      *to = '\n';
    else
      *to = *cursor.at++;
  }
  *to = '\0';
}

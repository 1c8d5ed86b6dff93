#include "common/maps.h"

#include "common/scan.h"

static bool scan_blanks(struct text *cursor) {
  const char *start = cursor->start;
  while (cursor->start < cursor->end && (*cursor->start == ' ' || *cursor->start == '\t'))
    cursor->start++;
  return cursor->start > start;
}

static bool scan_flag(struct text *cursor, const char *set, const char *clear, bool *flag) {
  *flag = scan_literal(cursor, set);
  return *flag || scan_literal(cursor, clear);
}

static bool scan_permissions(struct text *cursor, struct maps_line *line) {
  return scan_flag(cursor, "r", "-", &line->readable) &&
         scan_flag(cursor, "w", "-", &line->writable) &&
         scan_flag(cursor, "x", "-", &line->executable) &&
         (scan_flag(cursor, "s", "p", &line->shared) || scan_literal(cursor, "-"));
}

bool shstk_maps_parse(const char *text, size_t length, struct maps_line *line) {
  struct text cursor = {text, text + length - (length && text[length - 1] == '\n')};
  scan_blanks(&cursor);
  bool parsed = scan_number(&cursor, 16, &line->start) && scan_literal(&cursor, "-") &&
                scan_number(&cursor, 16, &line->end) && scan_blanks(&cursor) &&
                scan_permissions(&cursor, line) && scan_blanks(&cursor) &&
                scan_number(&cursor, 16, &line->offset) && scan_blanks(&cursor) &&
                scan_number(&cursor, 16, &line->major) && scan_literal(&cursor, ":") &&
                scan_number(&cursor, 16, &line->minor) && scan_blanks(&cursor) &&
                scan_digits(&cursor, 10, &line->inode);
  scan_blanks(&cursor);
  line->path = cursor.start;
  line->path_length = (size_t)(cursor.end - cursor.start);
  return parsed;
}

/* The kernel escapes a newline, and nothing else. */
void shstk_maps_copy_path(const struct maps_line *line, char *to, size_t capacity) {
  struct text cursor = {line->path, line->path + line->path_length};
  for (; cursor.start < cursor.end && capacity > 1; capacity--, to++) {
    if (scan_literal(&cursor, "\\012"))
      *to = '\n';
    else
      *to = *cursor.start++;
  }
  *to = '\0';
}

#include "runtime/cc/as/clang_fixes.h"

#include "runtime/cc/as/words.h"

#define CHECKSUM " md5 0x"

/* For a section that is in a plain group and is also tied to a symbol, Clang before 18 writes
 * `"aGwo",@progbits,GROUP,SYMBOL`, which no assembler reads. Its coverage counters are in such
 * sections. The group is dropped, since the tie alone keeps or discards the section. */
static char *fix_section(char *directive) {
  const char *flags = next_argument(directive);
  size_t length = word_length(flags);
  const char *in_group = memchr(flags, 'G', length), *tied = memchr(flags, 'o', length);
  if (*flags != '"' || !in_group || !tied || tied < in_group || memchr(flags, 'M', length))
    return directive;
  const char *group = next_argument(next_argument(flags)), *symbol = next_argument(group);
  if (!*symbol || is_word(symbol, "comdat"))
    return directive;
  return formatted("%.*s%.*s%s", (int)(in_group - directive), directive,
                   (int)(group - in_group - 1), in_group + 1, symbol);
}

static bool numbers_a_file(const char *line) {
  return starts_with(line, "\t.file\t") && isdigit((unsigned char)*past_word(past_blanks(line)));
}

/* DWARF has checksums for all of a unit's files or for none. In text, a mix draws a warning. */
static void fix_checksums(char **lines, size_t count) {
  bool lacks_one = false;
  ARRAY_FOR_EACH (line, lines, count) {
    lacks_one |= numbers_a_file(*line) && !strstr(*line, CHECKSUM);
  }
  ARRAY_FOR_EACH (line, lines, lacks_one ? count : 0) {
    const char *start = numbers_a_file(*line) ? strstr(*line, CHECKSUM) : NULL;
    if (start)
      *line = formatted("%.*s%s", (int)(start - *line), *line,
                        start + strlen(CHECKSUM) + word_length(start + strlen(CHECKSUM)));
  }
}

/* The file's name, in quotation marks, and what follows. A folder may come before it. */
static const char *file_name(const char *line) {
  const char *first = past_word(past_word(past_blanks(line)));
  return *past_word(first) == '"' ? past_word(first) : first;
}

/* The assembler gives no number to a file that is named just as file 0 is. */
static char *respelled(const char *line) {
  const char *name = file_name(line), *slash = memrchr(name, '/', word_length(name));
  const char *base = (slash ?: name) + 1;
  return formatted("%.*s./%s", (int)(base - line), line, base);
}

/* For AArch64, `bl s1` is read as naming a register. No register's name is longer than this. */
static char *quote_short_callee(char *line) {
  const char *callee = past_word(past_blanks(line));
  size_t length = word_length(callee);
  bool is_short = isalpha((unsigned char)*callee) && length <= strlen("za15h");
  return is_short ? formatted("%.*s\"%.*s\"%s", (int)(callee - line), line, (int)length, callee,
                              callee + length)
                  : line;
}

void clang_fixes_apply(char **lines, size_t count) {
  fix_checksums(lines, count);
  char **first_file = NULL;
  ARRAY_FOR_EACH (line, lines, count) {
    if (starts_with(*line, "\t.section\t"))
      *line = fix_section(*line);
    if (starts_with(*line, "\tbl\t") || starts_with(*line, "\tb\t"))
      *line = quote_short_callee(*line);
    if (!numbers_a_file(*line))
      continue;
    if (starts_with(*line, "\t.file\t0 "))
      first_file = line;
    else if (first_file && strcmp(file_name(*line), file_name(*first_file)) == 0)
      *first_file = respelled(*first_file);
  }
}

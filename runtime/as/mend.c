#include "runtime/as/mend.h"

#include "runtime/as/words.h"

#define CHECKSUM " md5 0x"

/* For a section that is in a plain group and is also tied to a symbol, Clang before 18 writes
 * `"aGwo",@progbits,GROUP,SYMBOL`, which no assembler reads. Its coverage counters are such. The
 * tie alone does the same job. */
static char *mend_section(char *directive) {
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
static void drop_checksums(char **lines, size_t count) {
  ARRAY_FOR_EACH (line, lines, count) {
    const char *start = numbers_a_file(*line) ? strstr(*line, CHECKSUM) : NULL;
    if (start)
      *line = formatted("%.*s %s", (int)(start - *line), *line, past_word(past_word(start + 1)));
  }
}

/* The file's name, in quotation marks, and what follows. A folder may come before it. */
static const char *file_name(const char *line) {
  const char *first = past_word(past_word(past_blanks(line)));
  return *past_word(first) == '"' ? past_word(first) : first;
}

/* Clang 14's assembler gives no number to a file that is named just as file 0 is. */
static char *respelled(const char *line) {
  const char *name = file_name(line), *slash = memrchr(name, '/', word_length(name));
  const char *base = (slash ?: name) + 1;
  return formatted("%.*s./%s", (int)(base - line), line, base);
}

/* In a plain build, what an asm statement tells the assembler lasts only to the statement's end. An
 * architecture that it names can go, for the assembler has been given every extension. */
static void confine_asm(char **line, bool *has_intel_syntax) {
  const char *text = past_blanks(*line);
  *has_intel_syntax |= strstr(text, ".intel_syntax") != NULL;
  if (*has_intel_syntax && is_one_of(text, "#NO_APP")) {
    *line = formatted("%s\n\t.att_syntax", *line);
    *has_intel_syntax = false;
  }
  if (is_word(text, ".arch .cpu"))
    *line += strcspn(*line, ";");
}

void mend_lines(char **lines, size_t count) {
  bool lacks_checksum = false, has_intel_syntax = false;
  char **first_file = NULL;
  ARRAY_FOR_EACH (line, lines, count) {
    if (starts_with(*line, "\t.section\t"))
      *line = mend_section(*line);
    confine_asm(line, &has_intel_syntax);
    if (!numbers_a_file(*line))
      continue;
    lacks_checksum |= !strstr(*line, CHECKSUM);
    if (starts_with(*line, "\t.file\t0 "))
      first_file = line;
    else if (first_file && strcmp(file_name(*line), file_name(*first_file)) == 0)
      *first_file = respelled(*first_file);
  }
  if (lacks_checksum)
    drop_checksums(lines, count);
}

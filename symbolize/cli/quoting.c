#include "symbolize/cli/quoting.h"

#include <stdlib.h>
#include <string.h>

enum {
  MAX_DEPTH = 4,
  UNIT_DIGITS = 4,
};

// Each level of JSON quoting doubles the backslashes before a quote, and adds one.
static void follow_quote(struct quoting *quoting) {
  unsigned wrappings = (unsigned)__builtin_ctzll(~(unsigned long long)quoting->backslashes);
  if (wrappings < quoting->depth) {
    quoting->depth = wrappings;
    quoting->after_word = true;
  } else if (wrappings == quoting->depth && !quoting->after_word && wrappings < MAX_DEPTH) {
    quoting->depth++;
  }
}

void quoting_advance(struct quoting *quoting, struct text text) {
  for (const char *at = text.start; at < text.end; at++) {
    if (*at == '"')
      follow_quote(quoting);
    else if (*at != '\\' && *at != ' ' && *at != '\t')
      quoting->after_word = !*at || !strchr(":=,[{\x1e", *at);
    quoting->backslashes = *at == '\\' ? quoting->backslashes + 1 : 0;
  }
}

static bool scan_unit(struct text *text, uint64_t *unit) {
  struct text digits = *text;
  if (!scan_literal(&digits, "u") || text_length(digits) < UNIT_DIGITS)
    return false;
  digits.end = digits.start + UNIT_DIGITS;
  if (!scan_digits(&digits, 16, unit) || text_length(digits))
    return false;
  text->start = digits.end;
  return true;
}

// Decodes one JSON escape. The text starts just after its backslash.
static bool scan_escape(struct text *text, uint64_t *code) {
  static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
  const char *letter =
      text_length(*text) ? memchr(letters, *text->start, sizeof letters - 1) : NULL;
  if (letter) {
    *code = (unsigned char)meanings[letter - letters];
    text->start++;
    return true;
  }
  if (!scan_unit(text, code))
    return false;
  struct text rest = *text;
  uint64_t low;
  if (*code >> 10 == 0xd800 >> 10 && scan_literal(&rest, "\\") && scan_unit(&rest, &low) &&
      low >> 10 == 0xdc00 >> 10) {
    *code = 0x10000 + ((*code & 0x3ff) << 10 | (low & 0x3ff));
    *text = rest;
  }
  return true;
}

size_t quoting_escape_length(struct text word) {
  struct text rest = word;
  uint64_t code;
  return scan_escape(&rest, &code) ? (size_t)(rest.start - word.start) : 0;
}

static char *put_utf8(char *out, uint64_t code) {
  static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
  int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  *out++ = (char)(leads[more] | code >> 6 * more);
  while (more--)
    *out++ = (char)(0x80 | (code >> 6 * more & 0x3f));
  return out;
}

// No escape is shorter than what it stands for, so this works in place.
static char *decode_once(char *start, const char *end) {
  char *out = start;
  for (struct text text = {start, end}; text_length(text);) {
    struct text escape = text;
    uint64_t code;
    if (scan_literal(&escape, "\\") && scan_escape(&escape, &code)) {
      out = put_utf8(out, code);
      text = escape;
    } else {
      *out++ = *text.start++;
    }
  }
  return out;
}

char *quoting_decode(struct text text, unsigned depth) {
  char *decoded = malloc(text_length(text) + 1);
  if (!decoded)
    return NULL;
  char *end = mempcpy(decoded, text.start, text_length(text));
  while (depth--)
    end = decode_once(decoded, end);
  *end = '\0';
  return decoded;
}

void quoting_write(FILE *out, const char *text, unsigned depth) {
  for (; *text; text++) {
    for (unsigned i = 1; (*text == '"' || *text == '\\') && i < 1U << depth; i++)
      fputc_unlocked('\\', out);
    fputc_unlocked(*text, out);
  }
}

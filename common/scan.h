// Taking literals and numbers from the front of some text. On failure nothing is taken. It calls
// nothing, not even libc, so the runtime can use it in a signal handler.
#ifndef COMMON_SCAN_H
#define COMMON_SCAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A stretch of input, which may hold NULs and does not end in one.
struct text {
  const char *start, *end;
};

static inline size_t text_length(struct text text) {
  return (size_t)(text.end - text.start);
}

static inline bool scan_literal(struct text *text, const char *literal) {
  const char *at = text->start;
  for (; *literal; literal++, at++)
    if (at == text->end || *at != *literal)
      return false;
  text->start = at;
  return true;
}

// 16 for a character that is no digit.
static inline unsigned digit_value(char character) {
  if (character >= '0' && character <= '9')
    return (unsigned)(character - '0');
  char lower = (char)(character | ('a' - 'A'));
  return lower >= 'a' && lower <= 'f' ? (unsigned)(lower - 'a' + 10) : 16;
}

// This fails on a number that does not fit.
static inline bool scan_digits(struct text *text, unsigned base, uint64_t *number) {
  const char *next = text->start;
  uint64_t value = 0;
  for (unsigned digit; next < text->end && (digit = digit_value(*next)) < base; next++)
    if (__builtin_mul_overflow(value, base, &value) || __builtin_add_overflow(value, digit, &value))
      return false;
  if (next == text->start)
    return false;
  text->start = next;
  *number = value;
  return true;
}

// The number is hexadecimal after 0x, and otherwise in the given base.
static inline bool scan_number(struct text *text, unsigned base, uint64_t *number) {
  struct text rest = *text;
  bool prefixed = scan_literal(&rest, "0x") || scan_literal(&rest, "0X");
  if (!scan_digits(&rest, prefixed ? 16 : base, number))
    return false;
  *text = rest;
  return true;
}

#endif

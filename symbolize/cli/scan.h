// Taking words and numbers from the front of some text. On failure nothing is taken.
#ifndef SYMBOLIZE_CLI_SCAN_H
#define SYMBOLIZE_CLI_SCAN_H

#include "symbolize/elf/build_id.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A stretch of input, which may hold NULs and does not end in one.
struct text {
  const char *start;
  const char *end;
};

static inline size_t text_length(struct text text) {
  return (size_t)(text.end - text.start);
}

// Without spaces and tabs at either end.
struct text text_trim(struct text text);

// The first or last place where the literal starts, or NULL.
const char *text_find(struct text text, const char *literal);
const char *text_find_last(struct text text, const char *literal);

bool is_word_character(char character);

// The value of a hexadecimal digit, or -1.
int hex_digit(char character);

bool scan_literal(struct text *text, const char *literal);

// Each fails on a number that does not fit.
bool scan_digits(struct text *text, unsigned base, uint64_t *number);
bool scan_hex(struct text *text, uint64_t *number);    // with or without 0x
bool scan_number(struct text *text, uint64_t *number); // hexadecimal with 0x, or else decimal

bool scan_hex_byte(struct text *text, unsigned char *byte); // two digits

// As many pairs of hexadecimal digits as there are, and as fit.
struct build_id scan_build_id(struct text *text);

#endif

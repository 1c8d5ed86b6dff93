/* The words of a line of assembly. */
#ifndef RUNTIME_CC_AS_WORDS_H
#define RUNTIME_CC_AS_WORDS_H

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "common/program.h"

static inline const char *past_blanks(const char *text) {
  while (*text == ' ' || *text == '\t')
    text++;
  return text;
}

static inline bool is_in_symbol(char character) {
  return isalnum((unsigned char)character) || character == '_' || character == '.' ||
         character == '$' || (character & 0x80);
}

/* The length of the symbol, number or mnemonic at the start of `text`, with any quotation marks. */
static inline size_t word_length(const char *text) {
  const char *quote = *text == '"' ? strchr(text + 1, '"') : NULL;
  if (quote)
    return quote + 1 - text;
  size_t length = 0;
  while (is_in_symbol(text[length]))
    length++;
  return length;
}

/* Whether the word that starts `text` is among `words`, as is_among takes them. */
static inline bool is_word(const char *text, const char *words) {
  return is_among(text, word_length(text), words);
}

static inline const char *past_word(const char *text) {
  return past_blanks(text + word_length(text));
}

/* What follows the next comma, or the empty string. */
static inline const char *next_argument(const char *text) {
  const char *comma = strchrnul(text, ',');
  return past_blanks(comma + (*comma == ','));
}

#endif

// What logs need beyond common/scan.h: searching text, and taking bytes from its front.
#ifndef SYMBOLIZE_CLI_SCAN_H
#define SYMBOLIZE_CLI_SCAN_H

#include "common/scan.h"
#include "symbolize/elf/build_id.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Without spaces and tabs at either end.
struct text text_trim(struct text text);

// The first or last place where the literal starts, or NULL.
const char *text_find(struct text text, const char *literal);
const char *text_find_last(struct text text, const char *literal);

bool is_word_character(char character);

bool scan_hex_byte(struct text *text, unsigned char *byte); // two digits

// As many pairs of hexadecimal digits as there are, and as fit.
struct build_id scan_build_id(struct text *text);

#endif

/* Lines of text in a caller's buffer. As with snprintf, what does not fit is still counted. */
#ifndef RUNTIME_LIB_LOG_TEXT_H
#define RUNTIME_LIB_LOG_TEXT_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "runtime/lib/arch/arch.h"

struct text {
  char *buffer;
  size_t size;
  size_t length; /* may exceed the size */
  const char *prefix;
  size_t prefix_length;
};

static inline void text_add_bytes(struct text *text, const char *bytes, size_t count) {
  if (__builtin_expect(text->length + count <= text->size, 1))
    memcpy(text->buffer + text->length, bytes, count);
  else if (text->length < text->size)
    memcpy(text->buffer + text->length, bytes, text->size - text->length);
  text->length += count;
}

static inline void text_add(struct text *text, const char *string) {
  text_add_bytes(text, string, strlen(string));
}

/* Starts a line: the prefix, then `string`. */
static inline void text_start(struct text *text, const char *string) {
  if (text->prefix_length)
    text_add_bytes(text, text->prefix, text->prefix_length);
  text_add(text, string);
}

/* These write where there is known to be room, and return the end of what counts. They make no
 * call, so that a loop of them keeps its values in registers. */

#define SHORT_DECIMAL_LIMIT 10000
#define HEX_BYTES 18

ALWAYS_INLINE char *put_string(char *at, const char *string) {
  return mempcpy(at, string, strlen(string));
}

/* The number is below 100. */
ALWAYS_INLINE char *put_two_digits(char *at, size_t number) {
  static const char pairs[] = "00010203040506070809101112131415161718192021222324252627282930313233"
                              "34353637383940414243444546474849505152535455565758596061626364656667"
                              "6869707172737475767778798081828384858687888990919293949596979899";
  return mempcpy(at, &pairs[2 * number], 2);
}

ALWAYS_INLINE char *put_up_to_two_digits(char *at, size_t number) {
  if (__builtin_expect(number >= 10, 1))
    return put_two_digits(at, number);
  *at = (char)('0' + number);
  return at + 1;
}

/* The number is below SHORT_DECIMAL_LIMIT. */
ALWAYS_INLINE char *put_short_decimal(char *at, size_t number) {
  if (__builtin_expect(number < 100, 1))
    return put_up_to_two_digits(at, number);
  return put_two_digits(put_up_to_two_digits(at, (unsigned)number / 100), (unsigned)number % 100);
}

/* Most of a trace is addresses, so all 16 digits are made and written at once. */
ALWAYS_INLINE char *put_hex_digits(char *at, uint64_t number, unsigned count) {
  arch_hex_digits(number << (64 - 4 * count), at);
  return at + count;
}

/* Without 0x. Linux maps libraries and position-independent programs at addresses of 12 digits. */
ALWAYS_INLINE char *put_hex(char *at, uint64_t number) {
  if (__builtin_expect(number >= UINT64_C(1) << 44 && number < UINT64_C(1) << 48, 1))
    return put_hex_digits(at, number, 12);
  return put_hex_digits(at, number, 16 - (unsigned)__builtin_clzll(number | 1) / 4);
}

void shstk_text_add_decimal(struct text *text, size_t number);
void shstk_text_add_hex(struct text *text, uint64_t number);     /* with 0x */
void shstk_text_add_byte(struct text *text, unsigned char byte); /* two digits */

/* Ends the text with a null byte. If it does not fit, whole lines are kept, and a last one says
 * that it was cut. Returns the length of the uncut text. */
int shstk_text_finish(struct text *text);

/* Writes the text, which must have fitted. Returns 0 or a negative errno. */
int shstk_text_write(const struct text *text, int descriptor);

#endif

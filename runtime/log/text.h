/* Lines of text in a caller's buffer. As with snprintf, what does not fit is still counted. */
#ifndef SHSTK_LOG_TEXT_H
#define SHSTK_LOG_TEXT_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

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

void shstk_text_add_decimal(struct text *text, size_t number);
void shstk_text_add_hex(struct text *text, uint64_t number);     /* with 0x */
void shstk_text_add_byte(struct text *text, unsigned char byte); /* two digits */

/* Ends the text with a null byte. If it does not fit, whole lines are kept, and a last one says
 * that it was cut. Returns the length of the uncut text. */
int shstk_text_finish(struct text *text);

/* Writes the text, which must have fitted. Returns 0 or a negative errno. */
int shstk_text_write(const struct text *text, int descriptor);

#endif

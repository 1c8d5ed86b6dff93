#include "runtime/lib/log/text.h"

#include <errno.h>
#include <limits.h>

#include "runtime/lib/sys/message.h"

void shstk_text_add_decimal(struct text *text, size_t number) {
  char digits[sizeof "18446744073709551615"], *end = digits + sizeof digits, *first = end;
  do
    *--first = (char)('0' + number % 10);
  while (number /= 10);
  text_add_bytes(text, first, (size_t)(end - first));
}

void shstk_text_add_hex(struct text *text, uint64_t number) {
  char digits[HEX_BYTES];
  size_t length = (size_t)(put_hex(put_string(digits, "0x"), number) - digits);
  text_add_bytes(text, digits, sizeof digits); /* a fixed size copies faster */
  text->length -= sizeof digits - length;
}

void shstk_text_add_byte(struct text *text, unsigned char byte) {
  static const char digits[] = "0123456789abcdef";
  text_add_bytes(text, (char[]){digits[byte / 16], digits[byte % 16]}, 2);
}

static void cut(struct text *text) {
  static const char remark[] = "... cut: the buffer is full\n";
  size_t reserved = text->prefix_length + sizeof remark;
  if (text->size < reserved) {
    text->length = 0;
    return;
  }
  text->length = text->size - reserved;
  while (text->length > 0 && text->buffer[text->length - 1] != '\n')
    text->length--;
  text_start(text, remark);
}

int shstk_text_finish(struct text *text) {
  size_t whole = text->length;
  if (whole >= text->size)
    cut(text);
  if (text->size > 0)
    text->buffer[text->length] = '\0';
  return whole <= INT_MAX ? (int)whole : -E2BIG;
}

int shstk_text_write(const struct text *text, int descriptor) {
  return shstk_write_all(descriptor, text->buffer, text->length);
}

#include "runtime/log/text.h"

#include <emmintrin.h>
#include <errno.h>
#include <limits.h>

#include "runtime/sys/system.h"

void shstk_text_add_decimal(struct text *text, size_t number) {
  if (number >= 10)
    shstk_text_add_decimal(text, number / 10);
  text_add_bytes(text, &(char){(char)('0' + number % 10)}, 1);
}

/* Most of a trace is addresses, so all 16 digits are made at once. */
static __m128i hex_digits(uint64_t number) {
  __m128i bytes = _mm_cvtsi64_si128((long long)__builtin_bswap64(number));
  __m128i values = _mm_unpacklo_epi8(_mm_srli_epi64(bytes, 4), bytes) & _mm_set1_epi8(15);
  __m128i letters = _mm_cmpgt_epi8(values, _mm_set1_epi8(9)) & _mm_set1_epi8('a' - '0' - 10);
  return _mm_add_epi8(_mm_add_epi8(values, letters), _mm_set1_epi8('0'));
}

void shstk_text_add_hex(struct text *text, uint64_t number) {
  unsigned zeros = (unsigned)__builtin_clzll(number | 1) / 4;
  __m128i digits = hex_digits(number << 4 * zeros);
  text_add(text, "0x");
  text_add_bytes(text, (const char *)&digits, sizeof digits);
  text->length -= zeros;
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
  for (size_t done = 0; done < text->length;) {
    long written = SYSCALL(SYS_write, descriptor, text->buffer + done, text->length - done);
    if (written > 0)
      done += (size_t)written;
    else if (written != -EINTR)
      return written < 0 ? (int)written : -EIO;
  }
  return 0;
}

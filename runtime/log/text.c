#include "runtime/log/text.h"

#include <errno.h>
#include <limits.h>

#include "runtime/system.h"

static const char digits[] = "0123456789abcdef";

static inline void add_number(struct text *text, uint64_t number, unsigned base) {
  char room[sizeof "18446744073709551615"];
  char *first = room + sizeof room;
  do {
    *--first = digits[number % base];
    number /= base;
  } while (number);
  text_add_bytes(text, first, (size_t)(room + sizeof room - first));
}

void shstk_text_add_decimal(struct text *text, size_t number) {
  add_number(text, number, 10);
}

void shstk_text_add_hex(struct text *text, uint64_t number) {
  text_add(text, "0x");
  add_number(text, number, 16);
}

void shstk_text_add_byte(struct text *text, unsigned char byte) {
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

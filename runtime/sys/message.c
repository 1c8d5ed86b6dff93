#include <errno.h>
#include <string.h>

#include "runtime/sys/system.h"

void shstk_write_text(int descriptor, const char *text) {
  for (size_t left = strlen(text); left > 0;) {
    long written = SYSCALL(SYS_write, descriptor, text, left);
    if (written == -EINTR)
      continue;
    if (written <= 0)
      return;
    text += written;
    left -= (size_t)written;
  }
}

void shstk_message_add(struct message *message, const char *text) {
  while (*text && message->length < sizeof message->text - 1)
    message->text[message->length++] = *text++;
  message->text[message->length] = '\0';
}

static void add_number(struct message *message, uint64_t number, unsigned base) {
  char digits[sizeof "18446744073709551615"];
  char *first = &digits[sizeof digits - 1];
  *first = '\0';
  do {
    *--first = "0123456789abcdef"[number % base];
    number /= base;
  } while (number);
  shstk_message_add(message, first);
}

void shstk_message_add_decimal(struct message *message, uint64_t number) {
  add_number(message, number, 10);
}

void shstk_message_add_address(struct message *message, uintptr_t address) {
  shstk_message_add(message, "0x");
  add_number(message, address, 16);
}

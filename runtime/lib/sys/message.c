#include "runtime/lib/sys/message.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

int shstk_write_all(int descriptor, const char *bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    long written = SYSCALL(SYS_write, descriptor, bytes + done, size - done);
    if (written > 0)
      done += (size_t)written;
    else if (written != -EINTR)
      return written < 0 ? (int)written : -EIO;
  }
  return 0;
}

void shstk_write_text(int descriptor, const char *text) {
  shstk_write_all(descriptor, text, strlen(text));
}

enum writability shstk_await_writable(int descriptor, int milliseconds) {
  struct pollfd file = {.fd = descriptor, .events = POLLOUT};
  if (arch_poll(&file, milliseconds) < 0)
    return WRITABILITY_UNKNOWN;
  return file.revents == POLLOUT ? WRITABLE : NOT_WRITABLE;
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

void shstk_message_add_address(struct message *message, uintptr_t address) {
  shstk_message_add(message, "0x");
  add_number(message, address, 16);
}

void shstk_message_format(struct message *message, const char *format, ...) {
  va_list values;
  va_start(values, format);
  for (const char *at = format; *at; at += *at == '%' ? strcspn(at, "sdx") + 1 : 1) {
    if (*at != '%' || at[1] == 's') {
      shstk_message_add(message, *at == '%' ? va_arg(values, const char *) : (char[]){*at, 0});
    } else if (at[1] == '#') {
      shstk_message_add_address(message, va_arg(values, uintptr_t));
    } else {
      long number = va_arg(values, long);
      shstk_message_add(message, number < 0 ? "-" : "");
      add_number(message, number < 0 ? -(uint64_t)number : (uint64_t)number, 10);
    }
  }
  va_end(values);
}

/* Building and writing messages without stdio or the heap. All of it is async-signal-safe. */
#ifndef RUNTIME_LIB_SYS_MESSAGE_H
#define RUNTIME_LIB_SYS_MESSAGE_H

#include "runtime/lib/sys/system.h"

/* Writes all the bytes, or as many as the descriptor takes. Returns 0 or a negative errno. */
int shstk_write_all(int descriptor, const char *bytes, size_t size);
void shstk_write_text(int descriptor, const char *text);

/* Waits a while for room. A write to a full pipe would stop the program, and one to a broken pipe
 * would kill it. */
enum writability {
  WRITABLE,
  NOT_WRITABLE,
  WRITABILITY_UNKNOWN, /* the kernel would not say, as in a sandbox */
};
enum writability shstk_await_writable(int descriptor, int milliseconds);

/* This follows the report of an overwritten return address, if the new value points to code. */
#define TRACER_HINT                                                                                \
  "shstk: that is an address of code; tracers that catch returns, such as uretprobes and "         \
  "uftrace, write one there too\n"

/* A message, built without stdio. What does not fit is cut off. Start with {0}. */
struct message {
  size_t length;
  char text[632];
};
void shstk_message_add(struct message *message, const char *text);
void shstk_message_add_address(struct message *message, uintptr_t address);

/* This knows only %s, %ld and %#lx. */
__attribute__((format(printf, 2, 3))) void shstk_message_format(struct message *message,
                                                                const char *format, ...);

#endif

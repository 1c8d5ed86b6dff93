#ifndef RUNTIME_LIB_LOG_FUNCTION_NAME_H
#define RUNTIME_LIB_LOG_FUNCTION_NAME_H

#include "runtime/lib/sys/message.h"

/* Adds "NAME (FILE+OFFSET)" for the code at `pc`, or as much of that as can be had. It reads the
 * file's symbol table, and starts no symbolizer, for the program may be going on. Safe in a
 * handler. */
void shstk_message_add_function(struct message *message, uintptr_t pc);

#endif

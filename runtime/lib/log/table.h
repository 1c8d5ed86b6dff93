/* Module tables: the markup that says what the addresses in a trace mean. */
#ifndef RUNTIME_LIB_LOG_TABLE_H
#define RUNTIME_LIB_LOG_TABLE_H

#include <stdbool.h>

#include "runtime/lib/log/text.h"

/* Adds a table of just the modules that hold these addresses. `live` says that they are calls under
 * way in a healthy process: their modules stay loaded, and the loader's records can be trusted. */
void shstk_table_add(struct text *text, void *const *addresses, size_t count, bool live);

/* As shstk_log_modules. With `transient`, the paths need only hold while this process lives. */
int shstk_table_write(int descriptor, bool transient);

#endif

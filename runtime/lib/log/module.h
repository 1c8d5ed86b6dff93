/* The ELF files loaded in this process, found without the loader's lock. */
#ifndef RUNTIME_LIB_LOG_MODULE_H
#define RUNTIME_LIB_LOG_MODULE_H

#include "runtime/lib/elf/reader.h"
#include "runtime/lib/log/text.h"

/* A longer path is cut off. The build ID still finds the file. */
#define MODULE_PATH_BYTES 1024

struct module {
  const char *path;
  struct elf elf;
};

/* Whether one of the addresses lies in the module's code. */
bool shstk_module_holds_any(const struct module *module, void *const *addresses, size_t count);

/* Whether the kernel says that its file is gone. */
bool shstk_module_is_deleted(const struct module *module);

/* Adds the module's line of markup, and one for each segment of code. */
void shstk_module_describe(const struct module *module, size_t number, struct text *text);

/* Calls `visit` for each module that the kernel lists, until that returns non-zero. Returns the
 * last result, or the error of /proc. It relies on nothing in the heap. */
typedef int module_visitor(const struct module *module, void *argument);
int shstk_modules_scan(module_visitor *visit, void *argument);

/* Asks the loader for the module at an address, which makes no system call. Its path may be
 * relative. Returns false if there is none, or if glibc is older than 2.35. */
bool shstk_module_find(const void *address, struct module *module);

#endif

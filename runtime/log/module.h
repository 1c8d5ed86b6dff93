/* The ELF files loaded in this process, found without the loader's lock. */
#ifndef SHSTK_LOG_MODULE_H
#define SHSTK_LOG_MODULE_H

#include <elf.h>
#include <stdbool.h>

#include "runtime/log/text.h"

/* A longer path is cut off. The build ID still finds the file. */
#define MODULE_PATH_BYTES 1024

struct module {
  const char *path;
  uintptr_t bias;    /* from the file's addresses to the process's */
  uintptr_t headers; /* the address of the program headers */
  unsigned header_count;
  bool pinned; /* it cannot be unloaded meanwhile, so it may be read directly */
};

/* Copies memory that may not be mapped. Returns false if it is not. */
bool shstk_peek(void *to, uintptr_t from, size_t size);

/* Finds the program headers through the ELF header at `address`. Returns false if there is none. */
bool shstk_module_open(struct module *module, uintptr_t address);

/* Advances `*index` past the next program header of a type and with these flags, and copies it. */
bool shstk_module_next_header(const struct module *module, unsigned *index, uint32_t type,
                              uint32_t flags, Elf64_Phdr *header);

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

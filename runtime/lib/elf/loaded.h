/* The loaded module that holds an address. */
#ifndef RUNTIME_LIB_ELF_LOADED_H
#define RUNTIME_LIB_ELF_LOADED_H

#include "runtime/lib/elf/reader.h"

/* Returns its name, which is empty for the program; or null if there is none, and always before
 * glibc 2.35. It takes no lock, and is safe in a handler. */
const char *shstk_elf_find_loaded(uintptr_t address, struct elf *elf);

/* Where that module's lowest segment starts, or 0. It is quicker. */
uintptr_t shstk_elf_loaded_start(uintptr_t address);

#endif

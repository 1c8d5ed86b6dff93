/* The loaded module that holds an address. */
#ifndef SHSTK_ELF_LOADED_H
#define SHSTK_ELF_LOADED_H

#include "runtime/elf/reader.h"

/* Returns its name, which is empty for the program; or null if there is none, and always before
 * glibc 2.35. It takes no lock, and is safe in a handler. */
const char *shstk_elf_find_loaded(uintptr_t address, struct elf *elf);

#endif

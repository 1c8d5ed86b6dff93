/* The loaded module that holds an address. Each C library's folder in libc/ has the code. */
#ifndef RUNTIME_LIB_ELF_LOADED_H
#define RUNTIME_LIB_ELF_LOADED_H

#include "runtime/lib/elf/reader.h"

/* Returns its name, which is empty for the program; or null if there is none, and always before
 * glibc 2.35. It takes no lock, and is safe in a handler. */
const char *shstk_elf_find_loaded(uintptr_t address, struct elf *elf);

/* Where that module's lowest segment starts, or 0. It is quicker. */
uintptr_t shstk_elf_loaded_start(uintptr_t address);

/* Finds that module's .eh_frame_hdr, which may be null. Returns false if there is no module. It
 * takes a lock only where CFI_TAKES_A_LOCK. */
bool shstk_elf_find_cfi_index(uintptr_t address, const uint8_t **index);

/* Unless LIBC_LISTS_MODULES, the above know only the modules that were loaded when this last ran.
 * It takes the loader's lock. */
void shstk_elf_list_loaded(void);

#endif

// The dynamic symbols of a file without section headers, found as the loader finds them.
#ifndef SYMBOLIZE_ELF_DYNAMIC_H
#define SYMBOLIZE_ELF_DYNAMIC_H

#include "symbolize/elf/binary.h"

// The symbols, for gelf_getsym, and their names; or NULL.
Elf_Data *binary_dynamic_symbols(const struct binary *binary, struct span *names);

#endif

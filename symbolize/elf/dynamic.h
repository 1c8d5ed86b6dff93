// A file's dynamic section and symbols, found without section headers, as the loader finds them.
#ifndef SYMBOLIZE_ELF_DYNAMIC_H
#define SYMBOLIZE_ELF_DYNAMIC_H

#include "symbolize/elf/binary.h"

// The value of a dynamic entry; 0 if there is none.
uint64_t binary_dynamic_value(const struct binary *binary, uint64_t tag);

// The table that a dynamic entry points to, and all that follows it in its segment.
struct span binary_dynamic_table(const struct binary *binary, uint64_t tag);

// The symbols, for gelf_getsym, and their names; or NULL.
Elf_Data *binary_dynamic_symbols(const struct binary *binary, struct span *names);

#endif

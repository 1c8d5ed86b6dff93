/* The dynamic symbols and relocations of a module that the loader has loaded. */
#ifndef RUNTIME_LIB_ELF_DYNAMIC_H
#define RUNTIME_LIB_ELF_DYNAMIC_H

#include "runtime/lib/elf/reader.h"

struct relocations {
  const Elf64_Rela *items;
  size_t count;
};

/* What a module lacks is null or 0. */
struct dynamic {
  struct elf elf;
  const Elf64_Sym *symbols;
  size_t symbol_count;
  const Elf64_Half *versions;
  const char *names;
  struct relocations of_data, of_calls;
};

struct dynamic shstk_elf_dynamic(const struct elf *elf);

#endif

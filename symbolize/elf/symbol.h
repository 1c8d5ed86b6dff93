// An entry of an ELF symbol table, as callers see it.
#ifndef SYMBOLIZE_ELF_SYMBOL_H
#define SYMBOLIZE_ELF_SYMBOL_H

#include <stdint.h>

struct sym_symbol {
  const char *name; // as the symbol table has it
  uint64_t address;
  uint64_t size; // 0 if the table gives none; it then ends where the next function starts
};

#endif

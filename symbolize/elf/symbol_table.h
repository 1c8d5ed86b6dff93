// The code symbols of one program or library, gathered from each file that has some.
#ifndef SYMBOLIZE_ELF_SYMBOL_TABLE_H
#define SYMBOLIZE_ELF_SYMBOL_TABLE_H

#include "common/pool.h"
#include "symbolize/elf/eh_frame.h"
#include "symbolize/elf/symbol.h"

struct symbol {
  struct sym_symbol entry;
  const char *readable_name; // made on first use
  unsigned char binding;
  bool is_function;
  bool is_ifunc;     // its address is that of a resolver, which picks the function that it names
  bool old_version;  // kept only for programs that were linked long ago
  bool among_locals; // its table lists static functions too
};

// Starts out zeroed. Add each file, finish, then search.
struct symbol_table {
  struct symbol *symbols;
  size_t count;
  struct range_map ranges;
  struct eh_frame_functions *functions;
  struct range_map plt_sections;
  bool has_stubs; // they are added when an address first falls in those sections
  struct pool pool;
};

void symbol_table_add(struct symbol_table *table, const struct binary *binary);
// The functions are the program's, and must outlive the table.
void symbol_table_finish(struct symbol_table *table, struct eh_frame_functions *functions);
void symbol_table_free(struct symbol_table *table);

// Variables are in no table, so this goes through the file's symbols.
bool binary_find_variable(const struct binary *binary, const char *name, uint64_t *address);

// Likewise, the name of the variable that covers the address; or NULL.
const char *binary_variable_at(const struct binary *binary, uint64_t address);

// The symbol that covers the address, or NULL; of aliases, the one that a programmer would write.
// It lasts until the next search.
struct symbol *symbol_table_find(struct symbol_table *table, uint64_t address);

// Demangled, and without a suffix such as .cold.
const char *symbol_table_name(struct symbol_table *table, struct symbol *symbol);

// Given the name that is shown for an address, that of another function whose code lies there too;
// or NULL. Linkers (--icf) and compilers (-fipa-icf) fold identical functions into one.
const char *symbol_table_folded_name(struct symbol_table *table, uint64_t address,
                                     const char *shown);

#endif

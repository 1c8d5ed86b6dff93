// From a name in a symbol table to the name in the source.
#ifndef SYMBOLIZE_ELF_SYMBOL_NAMES_H
#define SYMBOLIZE_ELF_SYMBOL_NAMES_H

#include "common/pool.h"

// The length of the name without a version or a compiler's suffix such as .cold.
size_t symbol_name_tidy_length(const char *name);

// The name without a version or a compiler's suffix such as .cold, demangled. NULL if it is not
// mangled, or cannot be demangled.
const char *symbol_name_demangled(struct pool *pool, const char *name);

// The same, but one that cannot be demangled is still tidied and returned.
const char *symbol_name_readable(struct pool *pool, const char *name);

#endif

// The local variables that a function keeps on the stack.
#ifndef SYMBOLIZE_LOCALS_LOCALS_H
#define SYMBOLIZE_LOCALS_LOCALS_H

#include "symbolize/cfi/rules.h"

struct sym_local {
  struct range range; // in memory; empty for a variable-length array, whose place is not known
  const char *name;
  const char *function; // that declares it, which may have been inlined; or NULL
  const char *holder;   // the function whose frame it lies in; or NULL
  char type[128];       // as in "char[16]"
  const char *file;     // of its declaration; or NULL
  unsigned line;
  uint64_t element_size; // of an array, or of the last one in a structure; or 0
  bool is_buffer;        // an array, or something that holds one
  bool in_scope;         // locals that are not may share their place with others
};

// Those of the function at `address` and of the calls inlined in it, in a new array. The registers
// are as in the function's body. The CFA is 0 where unknown.
size_t sym_file_locals(struct sym_file *file, uint64_t address, const struct register_abi *abi,
                       const struct registers *registers, uint64_t cfa, struct sym_local **locals);

#endif

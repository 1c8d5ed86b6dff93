// An index of what refers to each address in a module's code, made by one pass over its bytes.
#ifndef COREDUMP_WALK_REFERENCES_H
#define COREDUMP_WALK_REFERENCES_H

#include "coredump/target/modules.h"

// Bytes that look like a use of an address. A branch must be checked before it is believed.
struct reference {
  uint32_t to;        // from the module's start
  uint32_t from : 30; // likewise, for a branch: some byte of that instruction
  uint32_t kind : 2;  // an enum reference_kind
};

struct module_index {
  const struct module *module;
  bool is_whole;
  size_t count;
  struct reference references[]; // by `to`
};

struct references {
  struct modules *modules;
  void *indexes;   // a tree, for tsearch
  uint64_t *bound; // the addresses of code that the modules' data held in memory, in order
  size_t bound_count;
  bool has_bound;
  bool *out_of_memory;
};

// Makes the index on first use. NULL if the module cannot be indexed.
const struct module_index *references_index(struct references *all, const struct module *module);
void references_close(struct references *references);

// The first reference to this address or a later one.
const struct reference *references_from(const struct module_index *index, uint64_t address);

// Whether some module's data holds this address in memory, as its GOT does once the loader has
// bound a function. With no symbol for that function, nothing in its own file shows this.
bool references_is_bound(struct references *all, uint64_t address);

#endif

// The full names of functions, from their DIEs.
#ifndef SYMBOLIZE_DWARF_DIE_NAMES_H
#define SYMBOLIZE_DWARF_DIE_NAMES_H

#include "common/pool.h"
#include "symbolize/dwarf/cache.h"

#include <elfutils/libdw.h>

// Starts out zeroed.
struct die_names {
  struct pool pool;
  struct cache names;    // by the address of the linkage name, or else of the declaring DIE
  struct cache origins;  // names again, by the address of the DIE that inlined calls refer to
  struct cache children; // by the address of their parent's DIE
};

// What a function's DIE, and those that it refers to, say about its name.
struct declaration {
  Dwarf_Die die;            // the last of them, which lies in the function's namespace or class
  const char *name;         // or NULL
  const char *linkage_name; // or NULL
  bool scoped;              // its language has namespaces or classes
};

void declaration_read(struct declaration *declaration, Dwarf_Die *function);

// Moves along the same references to the first DIE that has the attribute.
bool die_find_attribute(Dwarf_Die *die, unsigned name, Dwarf_Attribute *attribute);

// The demangled linkage name. GCC gives none to a function that other units cannot see, so failing
// that, the name with the namespaces, classes and functions around it. NULL if it has no name.
const char *die_names_get(struct die_names *names, struct declaration *declaration);
const char *die_names_of_call(struct die_names *names, Dwarf_Die *call);
void die_names_free(struct die_names *names);

#endif

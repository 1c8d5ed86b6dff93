// The functions of one unit, and the calls that were inlined into each.
#ifndef SYMBOLIZE_DWARF_FUNCTIONS_H
#define SYMBOLIZE_DWARF_FUNCTIONS_H

#include "symbolize/dwarf/line_table.h"

#include <elfutils/libdw.h>

enum {
  MAX_DIE_DEPTH = 512 // deeper DIEs are not read
};

// The calls that were inlined directly into a function or a call. They are read when an address
// first falls in it.
struct callees {
  bool read;
  struct range_map ranges; // to indexes in the function's calls
};

struct inlined_call {
  Dwarf_Die die;
  size_t caller; // 1 + the index of the call that holds this one; 0 for the function itself
  struct callees callees;
  bool described;
  const char *name;
  uint32_t call_file;
  uint32_t call_line;
};

struct function {
  Dwarf_Die die;
  const char *name, *folded_with; // as in sym_location; set by whoever first needs them
  struct callees callees;
  struct inlined_call *calls; // those read so far, at any depth
  size_t call_count;
};

// Starts out zeroed.
struct function_index {
  struct function *functions;
  size_t count;
  struct range_map ranges;
};

// Nearly all functions lie directly in the unit or in a namespace, and finding those is quick.
// Methods of local classes and nested functions take a walk over every DIE.
enum function_search {
  SEARCH_NOTHING,
  SEARCH_NAMESPACES,
  SEARCH_EVERYWHERE,
};

// Replaces what the index held.
void function_index_read(struct function_index *index, Dwarf_Die *unit, const struct binary *binary,
                         enum function_search search);
void function_index_free(struct function_index *index);

struct function *function_index_find(const struct function_index *index,
                                     const struct line_table *lines, uint64_t address);

// The innermost call that is inlined at this address, or NULL.
struct inlined_call *function_find_call(struct function *function, const struct binary *binary,
                                        uint64_t address);

// Adds those of a DIE's address ranges that lie in the binary's code, and says if there were any.
bool range_map_add_die(struct range_map *map, Dwarf_Die *die, const struct binary *binary,
                       size_t value);

#endif

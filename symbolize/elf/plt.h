// The stubs of a program's procedure linkage tables (PLT), which have no symbols of their own.
#ifndef SYMBOLIZE_ELF_PLT_H
#define SYMBOLIZE_ELF_PLT_H

#include "symbolize/elf/binary.h"

struct plt_stub {
  uint64_t address;
  uint64_t size;
  const char *target; // the symbol that it leads to; NULL for one of the file's own IFUNCs
  uint64_t resolver;  // the address of that IFUNC's resolver
};

// Adds the addresses of .plt, .plt.sec, .plt.got and .iplt to the map, and sorts it.
void plt_index_sections(const struct binary *binary, struct range_map *map);

// Returns how many, in a new array. Those whose target is unknown are left out.
size_t plt_read_stubs(const struct binary *binary, struct plt_stub **stubs);

// The symbol whose address the loader puts in this slot of the GOT; or NULL.
const char *plt_slot_symbol(const struct binary *binary, uint64_t slot);

#endif

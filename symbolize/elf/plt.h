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

// Whether the address lies in .plt, .plt.sec, .plt.got or .iplt.
bool plt_holds(const struct binary *binary, uint64_t address);

// Returns how many, in a new array. Those whose target is unknown are left out.
size_t plt_read_stubs(const struct binary *binary, struct plt_stub **stubs);

#endif

// What the stubs of a procedure linkage table (PLT) look like on each machine. A stub jumps through
// a slot of the global offset table (GOT), and the slot's relocation says where that leads.
#ifndef SYMBOLIZE_ARCH_PLT_FORMAT_H
#define SYMBOLIZE_ARCH_PLT_FORMAT_H

#include "common/span.h"

struct plt_format {
  // The types of relocation that fill a stub's slot.
  uint32_t jump_slot, glob_dat, irelative;

  // Each stub starts at a multiple of this within its section.
  size_t alignment;

  // The size of the stub that starts `code`, which lies at `address`, and the address of its slot;
  // 0 if none starts there. `got` is the value of _GLOBAL_OFFSET_TABLE_.
  size_t (*decode)(struct span code, uint64_t address, uint64_t got, uint64_t *slot);
};

#endif

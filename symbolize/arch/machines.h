// The choice of a machine's code, by the e_machine of an ELF file.
#ifndef SYMBOLIZE_ARCH_MACHINES_H
#define SYMBOLIZE_ARCH_MACHINES_H

#include "common/span.h"

// The stubs of a procedure linkage table (PLT), as GNU ld, gold, lld and mold write them. A stub
// jumps through a slot of the global offset table (GOT), whose relocation says where that leads.
struct plt_format {
  // The types of relocation that fill a stub's slot.
  uint32_t jump_slot, glob_dat, irelative;

  // Each stub starts at a multiple of this within its section.
  size_t alignment;

  // The size of the stub that starts `code`, which lies at `address`, and the address of its slot;
  // 0 if none starts there. `got` is the value of _GLOBAL_OFFSET_TABLE_.
  size_t (*decode)(struct span code, uint64_t address, uint64_t got, uint64_t *slot);
};

extern const struct plt_format x86_64_plt_format, i386_plt_format, aarch64_plt_format;

// NULL for a machine whose stubs are not known. They then go without names.
const struct plt_format *machine_plt_format(unsigned machine);

// The code to which a signal handler returns; empty where that is not known.
struct span machine_signal_trampoline(unsigned machine);

// Whether a symbol only tells a disassembler what kind of bytes follow, and so names nothing.
bool machine_is_mapping_symbol(unsigned machine, const char *name);

#endif

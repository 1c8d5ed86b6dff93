// The choice of a machine's code, by the e_machine of an ELF file.
#ifndef SYMBOLIZE_ARCH_MACHINES_H
#define SYMBOLIZE_ARCH_MACHINES_H

#include "common/span.h"

// A relocation that stores a symbol's address in data, or its distance from there.
struct data_relocation {
  uint32_t type;
  uint8_t size; // in bytes; 0 ends a list
  bool is_relative;
};

struct machine_table {
  const struct data_relocation *data_relocations; // those that CFI and DWARF use; or NULL

  // The code to which a signal handler returns; empty where that is not known.
  struct span signal_trampoline;

  // The stubs of a procedure linkage table (PLT), as GNU ld, gold, lld and mold write them. A stub
  // jumps through a slot of the global offset table (GOT), whose relocation says where that leads.
  // The types of relocation that fill a stub's slot.
  uint32_t jump_slot, glob_dat, irelative;

  // Each stub starts at a multiple of this within its section.
  size_t stub_alignment;

  // The size of the stub that starts `code`, which lies at `address`, and the address of its slot;
  // 0 if none starts there. `got` is the value of _GLOBAL_OFFSET_TABLE_.
  size_t (*decode_stub)(struct span code, uint64_t address, uint64_t got, uint64_t *slot);
};

extern const struct machine_table x86_64_machine, i386_machine, aarch64_machine;

// The table of an unknown machine is empty, so its stubs go without names.
const struct machine_table *machine_for(unsigned machine);

// NULL for a type that is none of the machine's data relocations.
const struct data_relocation *machine_data_relocation(unsigned machine, uint32_t type);

// Whether a symbol only tells a disassembler what kind of bytes follow, and so names nothing.
bool machine_is_mapping_symbol(unsigned machine, const char *name);

#endif

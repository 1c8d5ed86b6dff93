// GDB's JIT interface: a list, at __jit_debug_descriptor, of ELF files in the program's memory.
// Each describes some generated code at the addresses where that runs. GDB's manual has the layout,
// under "JIT Compilation Interface".
#ifndef COREDUMP_TARGET_JIT_INTERFACE_H
#define COREDUMP_TARGET_JIT_INTERFACE_H

#include "coredump/target/modules.h"
#include "symbolize/elf/range_map.h"

struct jit_file {
  struct range image;
  bool is_read;
  struct sym_file *file; // or NULL
};

// It starts out zeroed, and is read on first use.
struct jit_interface {
  bool is_sought;
  struct jit_file *files;
  size_t count;
  struct range_map code; // each range with the index of its file
  uint64_t bytes_read;
};

// The one file that describes this address, which it numbers as the process does; or NULL.
struct sym_file *jit_interface_file(struct jit_interface *interface, struct modules *modules,
                                    uint64_t address);
void jit_interface_close(struct jit_interface *interface);

#endif

// Finding the modules of a core that has no list of mapped files. The kernel leaves NT_FILE out for
// a process with very many mappings, and qemu-user never writes it.
//
// The ELF headers in memory say where modules lie, and the auxiliary vector and the loader's list
// say what they are called. Where a core lacks a module's headers, they come from its file, which
// must then agree with the memory that the core does have.
#ifndef COREDUMP_TARGET_UNLISTED_MODULES_H
#define COREDUMP_TARGET_UNLISTED_MODULES_H

#include "coredump/target/modules.h"

// Gives the target the mappings that NT_FILE would have had for its modules.
bool unlisted_modules_map(struct target *target, struct symbolizer *symbolizer,
                          struct error *error);

#endif

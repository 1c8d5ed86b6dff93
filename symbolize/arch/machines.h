// The choice of a machine's code, by the e_machine of an ELF file.
#ifndef SYMBOLIZE_ARCH_MACHINES_H
#define SYMBOLIZE_ARCH_MACHINES_H

#include "symbolize/arch/plt_format.h"

// NULL for a machine whose stubs are not known. They then go without names.
const struct plt_format *machine_plt_format(unsigned machine);

// The code to which a signal handler returns; empty where that is not known.
struct span machine_signal_trampoline(unsigned machine);

// Whether a symbol only tells a disassembler what kind of bytes follow, and so names nothing.
bool machine_is_mapping_symbol(unsigned machine, const char *name);

#endif

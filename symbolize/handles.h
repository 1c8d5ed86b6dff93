// A file's libelf and libdw handles, for the rest of symbolize/.
#ifndef SYMBOLIZE_HANDLES_H
#define SYMBOLIZE_HANDLES_H

#include "common/range.h"
#include "symbolize/symbolize.h"

#include <elfutils/libdw.h>

// The CFI in .eh_frame, or NULL. Reads no debug information.
Dwarf_CFI *sym_file_eh_frame(struct sym_file *file);

// The extent of the function whose CFI in .eh_frame covers the address.
bool sym_file_eh_frame_range(struct sym_file *file, uint64_t address, struct range *range);

// The CFI in .debug_frame, or NULL.
Dwarf_CFI *sym_file_debug_frame(struct sym_file *file);

// The DIE of the function, not inlined, that holds this address, with its location lists readable.
bool sym_file_function_die(struct sym_file *file, uint64_t address, Dwarf_Die *function);

// The name of a function or an inlined call, as sym_file_lookup spells it; or NULL.
const char *sym_file_function_name(struct sym_file *file, Dwarf_Die *function);

// The source file in which a DIE, or one that it completes, was declared; or NULL.
const char *sym_file_declaring_file(struct sym_file *file, Dwarf_Die *die);

#endif

// The sorted table in .eh_frame_hdr, which lists each function that has unwind rules (CFI), whether
// it has a symbol or not. libdw tells the extent of a row of rules, but not that of its function.
#ifndef SYMBOLIZE_ELF_EH_FRAME_HDR_H
#define SYMBOLIZE_ELF_EH_FRAME_HDR_H

#include "symbolize/base/range.h"
#include "symbolize/elf/binary.h"

// Where the first function above the address starts; UINT64_MAX if there is none.
uint64_t eh_frame_next_function(const struct binary *program, uint64_t address);

// The extent of the function that holds the address.
bool eh_frame_function_range(const struct binary *program, uint64_t address, struct range *range);

#endif

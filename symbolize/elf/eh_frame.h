// The extent of each function that has CFI in .eh_frame, whether it has a symbol or
// not. libdw tells the extent of a row of rules, but not that of its function.
#ifndef SYMBOLIZE_ELF_EH_FRAME_H
#define SYMBOLIZE_ELF_EH_FRAME_H

#include "common/range.h"
#include "symbolize/elf/binary.h"

// Starts out zeroed, but for the program. The sorted table in .eh_frame_hdr serves where there is
// one. A static link makes none, and then .eh_frame itself is indexed at the first question.
struct eh_frame_functions {
  const struct binary *program;
  bool is_indexed;
  struct range_map index; // for the owner to free
};

// Where the first function above the address starts; UINT64_MAX if there is none.
uint64_t eh_frame_next_function(struct eh_frame_functions *functions, uint64_t address);

// The extent of the function that holds the address.
bool eh_frame_function_range(struct eh_frame_functions *functions, uint64_t address,
                             struct range *range);

#endif

// Reading a function that has no CFI. coredump/arch/flow/flow.h explains the method.
#ifndef COREDUMP_WALK_WITHOUT_CFI_H
#define COREDUMP_WALK_WITHOUT_CFI_H

#include "coredump/walk/bounds.h"

// As code_scan, for a function of which only the range is known. The layout, and the frame's size,
// are what the flow from the function's start and the way on to a return say between them.
void without_cfi_scan(struct bounds *bounds, struct function_code function, uint64_t address,
                      struct code_facts *facts);

// The layout by the way on to a return alone, for code whose function has no known bounds.
struct frame_layout without_cfi_look_ahead(struct bounds *bounds, uint64_t address);

#endif

// From what the machine knows at one address to a caller's registers, as CFI would lead there.
#ifndef COREDUMP_ARCH_FLOW_LAYOUT_H
#define COREDUMP_ARCH_FLOW_LAYOUT_H

#include "coredump/arch/flow/flow.h"

struct frame_layout layout_of_state(const struct machine *machine);

// Before the instruction that holds the address.
struct frame_layout layout_in_flow(const struct flow *flow, uint64_t address);

// Where a frame with this CFA has saved the register; 0 if it has not, or that is not known.
uint64_t layout_slot(const struct frame_layout *layout, const struct registers *registers,
                     uint64_t cfa, unsigned number);

#endif

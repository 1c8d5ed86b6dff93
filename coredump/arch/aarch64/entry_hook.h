// What a function's code says of its entry on the software shadow stack.
#ifndef COREDUMP_ARCH_AARCH64_ENTRY_HOOK_H
#define COREDUMP_ARCH_AARCH64_ENTRY_HOOK_H

#include "coredump/arch/aarch64/decode.h"
#include "coredump/arch/flow/flow.h"

bool a64_calls_entry_hook(const struct function_code *function, uint64_t address);

// Whether the function may reach the address before it has pushed its entry.
bool a64_awaits_entry(const struct function_code *function, const struct flow_point *points,
                      uint64_t address);

#endif

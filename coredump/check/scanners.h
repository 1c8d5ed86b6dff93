// Helping a stack walker that has no CFI. Breakpad's then trusts any frame pointer that points
// into the stack. Failing that, it takes the first word that points into any
// module for the return address, and it looks for one beyond the outermost frame too.
#ifndef COREDUMP_CHECK_SCANNERS_H
#define COREDUMP_CHECK_SCANNERS_H

#include "coredump/walk/trace.h"

// The address is 0 for the frame pointer's register.
typedef void misleading_visitor(void *context, uint64_t address, uint64_t word, uint64_t harmless);

// Visits each word on the stack that would mislead such a walker, from frame `first` outwards.
// It leaves out the gaps, where any word may be a live return address.
void scanners_find_misleading(const struct modules *modules, const struct frames *frames,
                              size_t first, misleading_visitor *visit, void *context);

#endif

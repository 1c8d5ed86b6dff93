// Checking a repair: unwind the patched core as a debugger would, by the CFI and nothing
// else, and compare that with the trace.
#ifndef COREDUMP_CHECK_VERIFY_H
#define COREDUMP_CHECK_VERIFY_H

#include "coredump/walk/trace.h"

// From these registers, which should be those of the frame at `first`, in this memory. Returns the
// index of the first frame that it does not find, or their count. Code whose CFI is missing or
// wrong is passed over, for no repair can help there.
size_t verify_unwinding(const struct trace *trace, size_t first, struct registers registers,
                        struct word_reader memory);

#endif

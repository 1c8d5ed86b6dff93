// Frames that GCC realigns. Such a frame holds its own CFA, and a copy of its return address beside
// the saved frame pointer. An overflow reaches those first, and hides the true slot by spoiling the
// CFA.
#ifndef COREDUMP_CHECK_REALIGNED_H
#define COREDUMP_CHECK_REALIGNED_H

#include "coredump/walk/step.h"

// For a frame with a caller, after the cross-check has placed all that it can.
void realigned_check(struct engine *engine, struct trace *trace, size_t index);

#endif

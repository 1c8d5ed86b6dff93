// Canaries that are spoiled in frames that have not yet checked them.
#ifndef COREDUMP_CHECK_CANARY_H
#define COREDUMP_CHECK_CANARY_H

#include "coredump/walk/trace.h"

// For a trace with no wrong slot. Makes it damaged if a live frame's canary has been written over.
// This needs no shadow stack.
void canary_check_live_frames(struct engine *engine, struct trace *trace);

#endif

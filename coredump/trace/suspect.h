// Which local overflowed, and how far the damage reaches.
#ifndef COREDUMP_TRACE_SUSPECT_H
#define COREDUMP_TRACE_SUSPECT_H

#include "coredump/trace/trace.h"

// For a damaged trace: names the suspect if the evidence is there, marks the frames that lie in the
// overwritten range, and forgets the registers that were saved in it.
void suspect_find(struct engine *engine, struct trace *trace);

#endif

// A writer's chain of calls, from the line that wrote outwards.
#ifndef COREDUMP_BLAME_WRITER_CHAIN_H
#define COREDUMP_BLAME_WRITER_CHAIN_H

#include "coredump/walk/trace.h"

// Names the callee as its callers know it: "strcpy" for "__strcpy_chk@plt" or "__strcpy_avx2".
void writer_set_callee(struct writer *writer, const char *symbol);

// Appends the calls that are in progress at the next site outwards. The chain starts at the
// program's own code, and the last of the system's functions before that becomes the callee.
void writer_add_site(struct engine *engine, struct writer *writer, struct site *site);

// Appends the writer to the trace's, which then owns its chain. One with no chain is dropped.
void trace_add_writer(struct engine *engine, struct trace *trace, struct writer writer);

#endif

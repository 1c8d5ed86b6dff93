// The suspect and the writer where _FORTIFY_SOURCE stopped the overflow before it began.
#ifndef COREDUMP_BLAME_REFUSED_WRITE_H
#define COREDUMP_BLAME_REFUSED_WRITE_H

#include "coredump/walk/trace.h"

// For a trace that has neither yet, once fortified_call_find has run. The suspect's overrun is 0.
void refused_write_blame(struct engine *engine, struct trace *trace);

#endif

// A hardware shadow stack whose pointer is lost, as in the gcore of a GDB before 17. Returns clear
// nothing, so its live entries look like its dead ones, and only the ordinary stack can tell.
#ifndef COREDUMP_SOURCE_INFER_H
#define COREDUMP_SOURCE_INFER_H

#include "coredump/walk/trace.h"

// Each trace without a pointer has been unwound the ordinary way. Where its shadow stack is found,
// those frames give way: to the live entries if the depth is proved, else to candidates.
void infer_depths(struct engine *engine, struct trace *traces, size_t count);

#endif

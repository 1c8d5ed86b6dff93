// Where else the bytes of an overflow lie. Most overflows copy, and their source is often still in
// the heap or in a global, where it shows what the data was.
#ifndef COREDUMP_BLAME_BYTE_SOURCE_H
#define COREDUMP_BLAME_BYTE_SOURCE_H

#include "coredump/walk/trace.h"

// Fills in `trace->copied_from` if there is a telling match, for a trace whose overwritten range
// and suspect are known. The search is bounded, and can miss a source in a large process.
void byte_source_find(struct engine *engine, struct trace *trace);

// The heap, or a module's data with the variable's name if it has one.
struct memory_area memory_area_describe(struct engine *engine, struct range range);

#endif

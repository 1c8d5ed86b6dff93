// The words for each reason that a trace is incomplete, or its verdict unknown.
#ifndef COREDUMP_REPORT_REASONS_H
#define COREDUMP_REPORT_REASONS_H

#include "coredump/walk/trace.h"

struct reason_text {
  char text[500]; // a clause, not yet escaped; "" for no reason
};

// The reason is one of the trace's own.
struct reason_text reason_describe(const struct engine *engine, const struct trace *trace,
                                   const struct reason *reason);

// The coarser code that the library publishes.
enum shstk_reason reason_classify(const struct reason *reason);

#endif

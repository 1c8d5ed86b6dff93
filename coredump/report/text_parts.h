// The parts of one thread's text report.
#ifndef COREDUMP_REPORT_TEXT_PARTS_H
#define COREDUMP_REPORT_TEXT_PARTS_H

#include "coredump/check/cause.h"
#include "coredump/report/printer.h"

// For a cause that was found: a paragraph, and its first sentence.
void print_cause(const struct printer *printer, const struct trace *trace,
                 const struct crash_cause *cause);
void print_cause_summary(const struct printer *printer, const struct trace *trace,
                         const struct crash_cause *cause);

void print_frames(const struct printer *printer, const struct trace *trace);
void print_source(const struct printer *printer, const struct sym_location *location);
void print_verdict(const struct printer *printer, const struct trace *trace);
void print_slot_table(const struct printer *printer, const struct trace *trace);
void print_comparison(const struct printer *printer, const struct trace *trace);

#endif

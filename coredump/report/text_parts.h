// The parts of one thread's text report.
#ifndef COREDUMP_REPORT_TEXT_PARTS_H
#define COREDUMP_REPORT_TEXT_PARTS_H

#include "coredump/report/analysis.h"
#include "coredump/report/printer.h"

// For a cause that was found: a paragraph, and its first sentence.
void print_cause(const struct printer *printer, const struct trace *trace,
                 const struct crash_cause *cause);
void print_cause_summary(const struct printer *printer, const struct trace *trace,
                         const struct crash_cause *cause);

// All that follows a thread's heading.
void print_thread(const struct printer *printer, const struct analysis *analysis,
                  const struct trace *trace);

// Each thread with its heading. Those with identical stacks are listed together, unless the options
// say otherwise.
void print_threads(const struct printer *printer, const struct analysis *analysis);

void print_frames(const struct printer *printer, const struct trace *trace);
void print_source(const struct printer *printer, const struct sym_location *location);
void print_blame(const struct printer *printer, const struct trace *trace);
void print_verdict(const struct printer *printer, const struct trace *trace);
void print_slot_table(const struct printer *printer, const struct trace *trace);
void print_scanned_words(const struct printer *printer, const struct trace *trace);
void print_comparison(const struct printer *printer, const struct trace *trace);

#endif

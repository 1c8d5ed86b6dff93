// The parts of one thread's text report.
#ifndef COREDUMP_REPORT_TEXT_PARTS_H
#define COREDUMP_REPORT_TEXT_PARTS_H

#include "coredump/report/printer.h"

void print_frames(const struct printer *printer, const struct trace *trace);
void print_source(const struct printer *printer, const struct sym_location *location);
void print_verdict(const struct printer *printer, const struct trace *trace);
void print_slot_table(const struct printer *printer, const struct trace *trace);
void print_comparison(const struct printer *printer, const struct trace *trace);

#endif

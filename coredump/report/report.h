// The text report of a finished analysis. Write errors are left in the stream, for the caller to
// find.
#ifndef COREDUMP_REPORT_REPORT_H
#define COREDUMP_REPORT_REPORT_H

#include "coredump/report/analysis.h"

#include <stdio.h>

// `signature` may be NULL.
void report_text(FILE *out, struct analysis *analysis, const char *signature,
                 const struct shstk_report_options *options);

// One sentence, for a cause that was found.
void report_cause_summary(FILE *out, struct analysis *analysis);

#endif

// The two forms of a finished analysis. Write errors are left in the stream, for the caller to
// find.
#ifndef COREDUMP_REPORT_REPORT_H
#define COREDUMP_REPORT_REPORT_H

#include "coredump/check/analysis.h"

#include <stdio.h>

enum style {
  STYLE_PLAIN,
  STYLE_ADDRESS,
  STYLE_FUNCTION,
  STYLE_FILE,
  STYLE_VARIABLE,
  STYLE_ALERT,
  STYLE_ASIDE,
  STYLE_COUNT,
};

struct report_options {
  size_t limit; // of frames for each thread, or 0
  bool check;   // add the table of slots
  bool source;
  unsigned source_context;         // lines on each side
  const char *styles[STYLE_COUNT]; // escape sequences; NULL for none
};

void report_text(FILE *out, struct analysis *analysis, const struct report_options *options);
void report_json(FILE *out, struct analysis *analysis, const struct report_options *options);

// Each of these is a clause about the first thread, or nothing where it does not apply.
void report_refusal(FILE *out, struct analysis *analysis);
void report_overwritten_frames(FILE *out, struct analysis *analysis);

#endif

// All that the stages have found in one target, which is what a report is made from.
#ifndef COREDUMP_REPORT_ANALYSIS_H
#define COREDUMP_REPORT_ANALYSIS_H

#include "coredump/blame/cause.h"

struct analysis_options {
  int32_t thread; // or 0 for all
  bool compare, explain;
};

struct analysis {
  struct analysis_options options;
  struct symbolizer *symbolizer;
  struct engine engine;
  struct trace *traces; // the crashing thread's first
  size_t count;
  struct crash_cause cause;
};

// NULL past the end of the walk.
static inline struct site *walk_site(const struct walk *walk, size_t index) {
  return index < walk->count ? walk->sites[index] : NULL;
}

#endif

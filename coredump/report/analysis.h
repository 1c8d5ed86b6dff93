// All that the stages have found in one target, which is what a report is made from.
#ifndef COREDUMP_REPORT_ANALYSIS_H
#define COREDUMP_REPORT_ANALYSIS_H

#include "coredump/blame/cause.h"
#include "symbolize/signature.h"

struct analysis_options {
  int32_t thread; // or 0 for all
  bool compare, explain;
  struct ignore_list ignored;
};

struct analysis {
  struct analysis_options options;
  struct symbolizer *symbolizer;
  struct engine engine;
  struct trace *traces; // the crashing thread's first
  size_t count;
  struct crash_cause cause;
};

// Either the innermost inlined call at a site, or the function that owns its frame.
static inline struct call call_at(struct site *site, bool innermost) {
  const struct sym_location *locations;
  size_t count = site ? site_locations(site, &locations) : 0;
  return (struct call){site, site ? &locations[innermost ? 0 : count - 1] : NULL};
}

// NULL past the end of the walk.
static inline struct site *walk_site(const struct walk *walk, size_t index) {
  return index < walk->count ? walk->sites[index] : NULL;
}

#endif

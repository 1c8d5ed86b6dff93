// The header's view of a finished analysis. Whatever needs memory is made here at once, so that no
// function that reads a result can fail.
#ifndef COREDUMP_LIBRARY_RESULTS_H
#define COREDUMP_LIBRARY_RESULTS_H

#include "coredump/library/driver.h"
#include "coredump/report/report.h"
#include "coredump/report/words.h"

struct shstk_trace {
  struct analysis *analysis;
  const struct trace *inner;       // the engine's
  const struct crash_cause *cause; // or NULL
  char *incomplete_reason, *verdict_reason, *cause_summary;
  struct short_text explanations[WALK_KINDS];
  struct damaged_slot {
    const struct frame *frame;
    enum shstk_slot_kind kind;
  } * damage;
  size_t damage_count;
  struct excerpt *overwritten;  // or NULL
  struct scan_text *scan_texts; // one for each scanned word
};

// An array with one for each of the analysis's traces.
struct shstk_trace *results_open(struct analysis *analysis, struct error *error);
void results_close(struct shstk_trace *results, size_t count);

// Snapshots share a symbolizer. Call this before any work that may open a file, so that what is
// said of that file goes to this analysis.
static inline void results_claim_warnings(const struct analysis *analysis) {
  symbolizer_set_warnings(analysis->symbolizer, analysis->engine.target->warnings);
}

static inline const char *text_or_null(const char *text) {
  return *text ? text : NULL;
}

#endif

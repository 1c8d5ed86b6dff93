#include "coredump/library/results.h"

#include "common/array.h"
#include "coredump/report/reasons.h"
#include "coredump/report/report.h"

#include <stdlib.h>
#include <string.h>

// Each function here that returns a bool fails only if memory runs out.

static bool keep_reason(struct shstk_trace *result, const struct reason *reason, char **text) {
  return !reason->code ||
         (*text = strdup(reason_describe(&result->analysis->engine, result->inner, reason).text));
}

static bool keep_summary(struct shstk_trace *result) {
  size_t size;
  FILE *memory = open_memstream(&result->cause_summary, &size);
  if (memory)
    report_cause_summary(memory, result->analysis);
  return memory && fclose(memory) == 0;
}

// Lists the damaged slots in the order of their addresses.
static bool list_damage(struct shstk_trace *result) {
  ARRAY_FOR_EACH (frame, result->inner->frames.items, result->inner->frames.count) {
    for (unsigned kind = SLOT_KINDS; kind-- > 0;) {
      if (frame->slots[kind].state == SLOT_DAMAGED &&
          !ARRAY_PUSH(result->damage, result->damage_count, (struct damaged_slot){frame, kind}))
        return false;
    }
  }
  return true;
}

static bool keep_overwritten(struct shstk_trace *result) {
  struct range range = result->inner->overwritten;
  if (!range_size(range))
    return true;
  result->overwritten = malloc(sizeof *result->overwritten);
  if (result->overwritten)
    *result->overwritten = excerpt_read(result->analysis->engine.target, range);
  return result->overwritten != NULL;
}

// Recovery bounds its work. Reaching the bound is worth a warning only if some trace has a gap.
static void warn_of_bound(const struct analysis *analysis) {
  ARRAY_FOR_EACH (trace, analysis->traces, analysis->count)
    if (analysis->engine.sites.graph.gave_up && trace_has_gap(trace))
      warnings_add(analysis->engine.target->warnings,
                   "the search of the program's calls reached a bound on its work, so a gap may be "
                   "wider than it need be; only a shadow stack is sure to have those frames");
}

static void look_up(struct site *site) {
  if (site)
    site_function(site);
}

// Looking a name up may add a warning about its file. The frames are named by now; naming the other
// places too makes the snapshot's list of warnings final.
static void name_places(const struct shstk_trace *result) {
  const struct trace *trace = result->inner;
  look_up(trace->refused.expected);
  look_up(trace->refused.found);
  look_up(result->cause ? result->cause->site : NULL);
  ARRAY_FOR_EACH (walk, trace->walks, WALK_KINDS)
    for (size_t i = 0; i < walk->count; i++)
      look_up(walk->sites[i]);
}

static bool describe_scanned_words(struct shstk_trace *result) {
  size_t count = 0;
  ARRAY_FOR_EACH (word, result->inner->scanned, result->inner->scanned_count) {
    look_up(word->site);
    if (!ARRAY_PUSH(result->scan_texts, count, words_scan_finding(&word->finding)))
      return false;
  }
  return true;
}

struct shstk_trace *results_open(struct analysis *analysis, struct error *error) {
  struct shstk_trace *results = calloc(analysis->count, sizeof *results);
  bool fine = results != NULL;
  for (size_t i = 0; fine && i < analysis->count; i++) {
    const struct trace *trace = &analysis->traces[i];
    struct shstk_trace *result = &results[i];
    *result = (struct shstk_trace){.analysis = analysis, .inner = trace};
    if (i == 0 && analysis->cause.kind)
      result->cause = &analysis->cause;
    for (size_t kind = 0; kind < WALK_KINDS; kind++)
      if (trace->walks[kind].departure)
        result->explanations[kind] =
            words_departure(analysis->engine.target->arch, trace->walks[kind].departure);
    name_places(result);
    fine = describe_scanned_words(result) &&
           keep_reason(result, &trace->incomplete, &result->incomplete_reason) &&
           keep_reason(result, &trace->unknown, &result->verdict_reason) &&
           (!result->cause || keep_summary(result)) && list_damage(result) &&
           keep_overwritten(result);
  }
  warn_of_bound(analysis);
  if (fine)
    return results;
  results_close(results, analysis->count);
  (void)error_no_memory(error);
  return NULL;
}

void results_close(struct shstk_trace *results, size_t count) {
  for (size_t i = 0; results && i < count; i++) {
    free(results[i].incomplete_reason);
    free(results[i].verdict_reason);
    free(results[i].cause_summary);
    free(results[i].damage);
    free(results[i].scan_texts);
    free(results[i].overwritten);
  }
  free(results);
}

#include "coredump/check/verdict.h"

static struct coverage measure_coverage(const struct frames *frames) {
  struct coverage coverage = {0};
  for (size_t i = 0; i + 1 < frames->count; i++) {
    enum slot_state state = frames->items[i].slots[SHSTK_SLOT_RETURN_ADDRESS].state;
    coverage.checked += (state == SLOT_INTACT || state == SLOT_DAMAGED) &&
                        frames->items[i].placement != PLACED_BY_RECOVERY;
    coverage.total += !frames->items[i].is_restorer;
  }
  return coverage;
}

// The runtime aborts in a function of this name where a longjmp would go nowhere.
static bool has_refused_jump(const struct frames *frames) {
  for (size_t i = 0; i < frames->count && i < PROTECTOR_DEPTH; i++)
    if (frames->items[i].site->module && frames->items[i].site->module->registry &&
        site_is_named(frames->items[i].site, "_shstk_debug_refuse_jump"))
      return true;
  return false;
}

void verdict_give(struct trace *trace) {
  trace->coverage = measure_coverage(&trace->frames);
  if (trace->incomplete.code && trace->shadow.has_pointer)
    trace_set_unknown(trace, (struct reason){.code = REASON_TRACE_INCOMPLETE});
  for (size_t i = 0; i < trace->frames.count; i++) {
    if (trace->frames.items[i].gap_before)
      trace_set_unknown(trace, (struct reason){.code = REASON_GAP});
    if (frame_is_damaged(&trace->frames.items[i])) {
      trace->verdict = SHSTK_VERDICT_DAMAGED;
      trace->unknown = (struct reason){0};
      return;
    }
  }
  if (trace->refused.cause)
    trace_set_unknown(trace, (struct reason){.code = REASON_REFUSAL_UNEXPLAINED});
  if (has_refused_jump(&trace->frames))
    trace_set_unknown(trace, (struct reason){.code = REASON_BAD_JUMP_BUFFER});
  if (trace->budget.exhausted)
    trace_set_unknown(trace, (struct reason){.code = REASON_SEARCH_EXHAUSTED});
  if (!trace->coverage.checked)
    trace_set_unknown(trace, (struct reason){.code = REASON_NOTHING_CHECKED});
  trace->verdict = trace->unknown.code ? SHSTK_VERDICT_UNKNOWN : SHSTK_VERDICT_INTACT;
}

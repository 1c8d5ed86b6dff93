#include "coredump/check/verdict.h"

#include <string.h>

static struct coverage measure_coverage(const struct frames *frames) {
  struct coverage coverage = {0};
  for (size_t i = 0; i + 1 < frames->count; i++) {
    enum slot_state state = frames->items[i].slots[SLOT_RETURN_ADDRESS].state;
    coverage.checked += state == SLOT_INTACT || state == SLOT_DAMAGED;
    coverage.total += !frames->items[i].is_restorer;
  }
  return coverage;
}

// The runtime aborts in a function of this name where a longjmp would go nowhere.
static bool has_refused_jump(const struct frames *frames) {
  for (size_t i = 0; i < frames->count && i < PROTECTOR_DEPTH; i++)
    if (frames->items[i].site->module && frames->items[i].site->module->registry &&
        strstr(site_symbol(frames->items[i].site), "refuse_jump"))
      return true;
  return false;
}

void verdict_give(struct trace *trace) {
  trace->coverage = measure_coverage(&trace->frames);
  if (trace->incomplete_reason[0] && trace->shadow.has_pointer)
    trace_set_unknown(trace, "the trace is incomplete");
  for (size_t i = 0; i < trace->frames.count; i++) {
    if (trace->frames.items[i].gap_before)
      trace_set_unknown(trace, "the frames in a gap could not be checked");
    if (frame_is_damaged(&trace->frames.items[i])) {
      trace->verdict = VERDICT_DAMAGED;
      trace->verdict_reason[0] = '\0';
      return;
    }
  }
  if (trace->refused.cause)
    trace_set_unknown(trace, "a return was refused, but no slot is found to be wrong");
  if (has_refused_jump(&trace->frames))
    trace_set_unknown(trace, "no slot is found to be wrong, but longjmp was given a jmp_buf that "
                             "was overwritten or never set");
  if (trace->budget.exhausted)
    trace_set_unknown(trace, "the search for its frames reached the limit on effort");
  if (!trace->coverage.checked)
    trace_set_unknown(trace, "no live frame has a shadow entry, so nothing could be checked");
  trace->verdict = trace->verdict_reason[0] ? VERDICT_UNKNOWN : VERDICT_INTACT;
}

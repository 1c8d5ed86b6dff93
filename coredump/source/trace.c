#include "coredump/source/trace.h"

#include "symbolize/base/array.h"

#include <stdlib.h>

void trace_set_incomplete(struct trace *trace, struct reason reason) {
  if (!trace->incomplete.code)
    trace->incomplete = reason;
}

void trace_set_unknown(struct trace *trace, struct reason reason) {
  if (!trace->unknown.code)
    trace->unknown = reason;
}

static bool below_limit(struct engine *engine, struct trace *trace, size_t own, size_t total) {
  if (total < MAX_FRAMES || own < engine->budget->frames)
    return true;
  enum reason_code code = own >= MAX_FRAMES ? REASON_THREAD_FRAME_LIMIT : REASON_TOTAL_FRAME_LIMIT;
  trace_set_incomplete(trace, (struct reason){.code = code});
  return false;
}

bool trace_add_entry(struct engine *engine, struct trace *trace, struct shadow_entry entry) {
  if (!below_limit(engine, trace, trace->shadow.count, engine->entry_count))
    return false;
  struct shadow_entry *added = ARRAY_APPEND(trace->shadow.entries, trace->shadow.count);
  if (!added) {
    engine->out_of_memory = true;
    return false;
  }
  *added = entry;
  engine->entry_count++;
  return true;
}

struct frame *trace_add_frame(struct engine *engine, struct trace *trace, struct site *site,
                              enum shstk_source source) {
  if (source != SHSTK_SOURCE_REGISTERS &&
      !below_limit(engine, trace, trace->frames.count, engine->frame_count))
    return NULL;
  struct frame *frame = ARRAY_APPEND(trace->frames.items, trace->frames.count);
  if (!frame) {
    engine->out_of_memory = true;
    return NULL;
  }
  frame->site = site;
  frame->source = source;
  engine->frame_count++;
  return frame;
}

void trace_add_candidate(struct engine *engine, struct trace *trace, struct frame candidate) {
  struct frame *added = ARRAY_APPEND(trace->candidates.items, trace->candidates.count);
  if (added)
    *added = candidate;
  else
    engine->out_of_memory = true;
}

void trace_drop_frames(struct engine *engine, struct trace *trace, size_t count_to_keep) {
  engine->frame_count -= trace->frames.count - count_to_keep;
  trace->frames.count = count_to_keep;
}

void trace_free(struct trace *trace) {
  free(trace->shadow.entries);
  free(trace->frames.items);
  free(trace->candidates.items);
  free(trace->other_suspects);
  for (size_t kind = 0; kind < WALK_KINDS; kind++)
    free(trace->walks[kind].sites);
}

bool frame_is_damaged(const struct frame *frame) {
  for (size_t kind = 0; kind < SLOT_KINDS; kind++)
    if (frame->slots[kind].state == SLOT_DAMAGED)
      return true;
  return false;
}

size_t frame_own_number(const struct frame *frame) {
  const struct sym_location *locations;
  return frame->number + site_locations(frame->site, &locations) - 1;
}

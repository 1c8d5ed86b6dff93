#include "coredump/walk/trace.h"

#include "common/array.h"

#include <stdlib.h>
#include <string.h>

struct other_registers {
  struct other_registers *next;
  uint64_t values[MAX_REGISTERS - KEPT_REGISTERS];
};

void engine_forget_frames(struct engine *engine) {
  for (struct other_registers *next, *block = engine->other_registers; block; block = next) {
    next = block->next;
    free(block);
  }
  engine->other_registers = NULL;
  engine->entry_count = engine->frame_count = 0;
  engine->bytes_searched = 0;
}

void engine_forget_code(struct engine *engine) {
  call_graph_close(&engine->sites.graph);
  sites_close(&engine->sites);
  modules_close(&engine->modules);
  engine->modules = (struct modules){0};
  sites_open(&engine->sites, &engine->modules);
}

void engine_close(struct engine *engine) {
  engine_forget_frames(engine);
  engine_forget_code(engine);
  target_close(engine->target);
}

bool trace_has_gap(const struct trace *trace) {
  ARRAY_FOR_EACH (frame, trace->frames.items, trace->frames.count)
    if (frame->gap_before)
      return true;
  return trace->outer_frames_lost;
}

bool trace_is_unbroken_at(const struct trace *trace, size_t index) {
  const struct frame *frame = &trace->frames.items[index];
  return index + 1 < trace->frames.count && !frame->gap_before && !frame[1].gap_before &&
         frame->source != SHSTK_SOURCE_SCAN && frame->source != SHSTK_SOURCE_DEDUCED;
}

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
  if (!ARRAY_PUSH(trace->shadow.entries, trace->shadow.count, entry)) {
    engine->out_of_memory = true;
    return false;
  }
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

void frame_set_registers(struct engine *engine, struct frame *frame,
                         const struct registers *registers) {
  struct kept_registers *kept = &frame->kept;
  kept->known = registers->known;
  kept->others = NULL;
  memcpy(kept->first, registers->value, sizeof kept->first);
  if (!(registers->known >> KEPT_REGISTERS))
    return;
  struct other_registers *block = malloc(sizeof *block);
  if (!block) {
    kept->known &= REGISTER_BIT(KEPT_REGISTERS) - 1;
    engine->out_of_memory = true;
    return;
  }
  memcpy(block->values, registers->value + KEPT_REGISTERS, sizeof block->values);
  block->next = engine->other_registers;
  engine->other_registers = block;
  kept->others = block->values;
}

void trace_add_candidate(struct engine *engine, struct trace *trace, struct frame candidate) {
  engine->out_of_memory |= !ARRAY_PUSH(trace->candidates.items, trace->candidates.count, candidate);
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
  ARRAY_FOR_EACH (writer, trace->writers, trace->writer_count)
    free(writer->calls);
  free(trace->writers);
  free(trace->scanned);
  for (size_t kind = 0; kind < WALK_KINDS; kind++)
    free(trace->walks[kind].sites);
}

#include "coredump/source/recovery/recover.h"

#include "coredump/source/recovery/deduce.h"
#include "coredump/source/recovery/diagnosis.h"
#include "coredump/source/recovery/entrance.h"

#include <stdlib.h>

// An anchor may lie on another stack, as when a handler runs on its own, or beyond the part of
// the stack that a minidump has. There is then no search.
static bool is_in_reach(struct engine *engine, const struct gap *gap,
                        const struct shadow_entry *anchor) {
  const struct region *stack = target_region(engine->target, gap->cfa);
  uint64_t word;
  if (anchor && engine->target->is_minidump &&
      !target_read_word(engine->target, anchor->slot, &word))
    return false;
  return stack &&
         (!anchor || (range_holds(stack->range, anchor->slot) && anchor->slot >= gap->cfa &&
                      (anchor->slot | gap->cfa) % WORD_BYTES == 0));
}

static void add_survivor(struct engine *engine, struct trace *trace,
                         const struct resumption *resumption, struct recovery *recovery) {
  bool is_sure = !resumption->site->other_pc_count;
  struct frame *frame = trace_add_frame(engine, trace, resumption->site,
                                        is_sure ? SHSTK_SOURCE_SCAN : SHSTK_SOURCE_DEDUCED);
  if (!frame)
    return;
  struct registers registers = survivor_registers(resumption->first);
  frame_set_registers(engine, frame, &registers);
  frame->gap_before = recovery->has_gap;
  frame->gap_bytes = recovery->gap_bytes;
  recovery->first = resumption->first;
}

static void add_entry_owner(struct engine *engine, struct trace *trace, const struct gap *gap,
                            struct paths *paths, struct known_call call,
                            struct recovery *recovery) {
  if (recovery->has_gap && !gap_has_signal_frame(engine, (struct range){gap->cfa, call.slot}) &&
      deduce_entry_owner(engine, trace, paths, call, recovery->gap_bytes)) {
    recovery->has_gap = false;
    recovery->gap_bytes = 0;
  }
}

struct recovery recover_gap(struct engine *engine, struct trace *trace, struct gap gap,
                            const struct shadow_entry *anchor, bool after_damage) {
  struct recovery recovery = {.has_gap = true};
  if (gap.is_open && !anchor)
    return recovery;
  size_t inner = trace->frames.count - 1;
  bool is_searched = is_in_reach(engine, &gap, anchor);
  if (is_searched)
    recovery.survivors = survivors_find(engine, gap.cfa, anchor, gap.thread);
  struct resumption resumption = resume_choose(engine, &recovery.survivors, &gap);
  enum diagnosis diagnosis = gap.is_open    ? DIAGNOSIS_NONE
                             : after_damage ? DIAGNOSIS_OVERWRITTEN
                                            : diagnose_gap(engine, trace, &gap, &resumption);
  const struct survivor *first = anchor || diagnosis ? resumption.first : NULL;
  if (engine->explains)
    survivors_explain(engine, trace, &recovery.survivors, resumption.first, first != NULL);
  recovery.is_overwritten = diagnosis == DIAGNOSIS_OVERWRITTEN;
  if (recovery.is_overwritten) {
    deduce_set_slot_lost(engine, trace_last_frame(trace), gap.cfa, gap.slot);
    if (!trace->overwrite_limit && !(anchor && gap.end >= anchor->slot))
      trace->overwrite_limit = gap.end;
    if (first) {
      recovery.gap_bytes =
          deduce_frames(engine, trace, resumption.paths, gap, survivor_call(first));
      recovery.has_gap = recovery.gap_bytes != 0;
    }
  }
  if (first && !first->is_entry)
    add_survivor(engine, trace, &resumption, &recovery);
  else if (anchor && is_searched)
    add_entry_owner(engine, trace, &gap, recovery.is_overwritten ? resumption.paths : NULL,
                    entry_call(engine, anchor), &recovery);
  if (gap.has_returned && inner + 1 < trace->frames.count)
    trace->frames.items[inner + 1].gap_before = true;
  else
    recovery.has_gap |= gap.has_returned;
  paths_close(resumption.paths);
  return recovery;
}

struct recovery recover_beyond_generated(struct engine *engine, struct trace *trace, struct gap gap,
                                         const struct shadow_entry *anchor) {
  struct recovery recovery = {.has_gap = true};
  if (is_in_reach(engine, &gap, anchor))
    recovery.survivors = survivors_find(engine, gap.cfa, anchor, gap.thread);
  const struct survivor *first = entrance_find(engine, &recovery.survivors);
  if (first && !first->is_entry)
    add_survivor(engine, trace, &(struct resumption){.first = first, .site = first->site},
                 &recovery);
  return recovery;
}

uint64_t recover_find_survivor(struct engine *engine, struct gap gap,
                               const struct shadow_entry *anchor) {
  if (!is_in_reach(engine, &gap, anchor))
    return UINT64_MAX;
  struct survivors survivors = survivors_find(engine, gap.cfa, anchor, gap.thread);
  struct resumption resumption = resume_choose(engine, &survivors, &gap);
  uint64_t slot =
      resumption.first && !resumption.first->is_entry ? resumption.first->slot : UINT64_MAX;
  paths_close(resumption.paths);
  free(survivors.items);
  return slot;
}

// The frame's own address has survived in its callee's slot, so the search can place it as it would
// any survivor.
uint64_t recover_frame_pointer(struct engine *engine, const struct trace *trace,
                               const struct gap *gap) {
  const struct frame *frame = trace_last_frame(trace);
  if (!gap->is_open || frame->site->exact || frame->gap_before || trace->frames.count < 2 ||
      !frame[-1].cfa || !site_counts_from(frame->site, REGISTER_FP) ||
      site_facts(frame->site)->frame_size)
    return 0;
  uint64_t slot = frame_return_slot(frame - 1), found = 0;
  struct survivors survivors = survivors_find(engine, slot, NULL, gap->thread);
  const struct survivor *own = survivors.items;
  if (survivors.count && own->slot == slot && own->site == frame->site && own->unwinds &&
      !(frame_knows(frame, REGISTER_FP) && own->frame_pointer == frame_fp(frame)))
    found = own->frame_pointer;
  free(survivors.items);
  return found;
}

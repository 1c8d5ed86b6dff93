#include "coredump/source/recovery/belief.h"

#include "coredump/source/recovery/gap.h"
#include "coredump/source/recovery/overwrite.h"

// Whether the frame's own return slot looks as an overwrite would leave it.
static bool shows_damage(struct engine *engine, const struct frame *frame) {
  struct registers registers = frame_registers(frame);
  struct step step;
  return unwind_step(engine, frame->site, &registers, &step) &&
         (!step.word || overwrite_shows_in(engine, step.slot) ||
          overwrite_shows_in(engine, step.slot - WORD_BYTES));
}

// Whether an overwrite may have ended within the slot that held this frame's address. One odd word
// beneath that may be a saved register, so it counts only if the walk ends here for no plain cause.
static bool may_be_overwritten(struct engine *engine, const struct trace *trace,
                               const struct frame *frame) {
  uint64_t slot = frame_return_slot(frame - 1);
  return overwrite_shows_in(engine, slot - WORD_BYTES) &&
         (overwrite_shows_in(engine, slot - 2 * (uint64_t)WORD_BYTES) ||
          (frame == trace_last_frame(trace) && !shows_damage(engine, frame)));
}

static bool came_from_slot(const struct frame *frame) {
  return frame->source == SHSTK_SOURCE_UNWIND && !frame->is_restorer;
}

static enum unwind_result judge_call(struct site *caller, struct site *callee) {
  if (!callee->has_rules)
    return UNWOUND;
  enum link link = callers_link_quickly(caller, callee);
  if (link == LINK_DIRECT)
    return UNWOUND;
  if (callee->exact && site_is_based_on(callee, REGISTER_SP) && site_facts(callee)->has_switched)
    return UNWIND_NO_RULES; // they describe the stack that it has left
  return link == LINK_NONE ? UNWIND_BAD_ADDRESS : UNWOUND;
}

enum unwind_result belief_unwind_once(struct unwinder *unwinder, struct engine *engine,
                                      struct trace *trace) {
  if (gap_slot_of_wild_return(engine, trace))
    return UNWIND_BAD_ADDRESS;
  enum unwind_result result = unwind_once(unwinder, engine, trace);
  const struct frame *frame = trace_last_frame(trace);
  if (result != UNWOUND || !came_from_slot(frame))
    return result;
  result = judge_call(frame->site, frame[-1].site);
  if (result != UNWOUND)
    trace_drop_frames(engine, trace, trace->frames.count - 1);
  return result;
}

void belief_drop_doubtful_frames(struct engine *engine, struct trace *trace, size_t first) {
  for (size_t i = first; i < trace->frames.count; i++) {
    const struct frame *frame = &trace->frames.items[i];
    if (!came_from_slot(frame) || !frame[-1].site->has_rules)
      continue;
    enum link link = callers_link(frame->site, frame[-1].site);
    if (link < LINK_POSSIBLE || (link == LINK_POSSIBLE && may_be_overwritten(engine, trace, frame)))
      trace_drop_frames(engine, trace, i);
  }
}

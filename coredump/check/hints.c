#include "coredump/check/hints.h"

#include "coredump/walk/hooks.h"

bool hint_is_wild_return(const struct frames *frames, size_t index) {
  const struct frame *frame = &frames->items[index];
  return index + 1 < frames->count && frame->placement == PLACED_BY_RECOVERY &&
         frame->cfa == frame_sp(frame) && frame[1].source == SHSTK_SOURCE_DEDUCED &&
         frame[1].gap_before && !frame[1].gap_bytes;
}

static bool needs_help(const struct frame *frame) {
  bool off_its_rules = frame->placement == PLACED_BY_SIZE || frame->placement == PLACED_BY_SEARCH;
  bool caller_is_derived =
      frame[1].placement == PLACED_BY_SIZE || frame[1].placement == PLACED_BY_SEARCH;
  bool hides_cfa = site_loads_cfa(frame->site) && frame->placement != PLACED_BY_RULES;
  return frame->cfa && !frame->is_restorer &&
         (frame_is_damaged(frame) || frame->overwritten || off_its_rules || caller_is_derived ||
          hides_cfa || frame->slots[SHSTK_SLOT_FRAME_POINTER].state == SLOT_SPENT);
}

// Whether a debugger would go on from this frame by a word that cannot be trusted. On a stack with
// no damage, code without CFI is left to the debugger, which may have another unwinder for it.
static bool ends_backtrace(const struct trace *trace, size_t index) {
  const struct frame *frame = &trace->frames.items[index];
  bool is_last = index + 1 == trace->frames.count;
  if (hint_is_wild_return(&trace->frames, index))
    return false;
  if (is_last ? trace->outer_frames_lost : frame[1].gap_before)
    return trace->verdict == SHSTK_VERDICT_DAMAGED || frame->site->has_rules;
  return trace->verdict == SHSTK_VERDICT_DAMAGED &&
         frame->slots[SHSTK_SLOT_RETURN_ADDRESS].state == SLOT_LOST;
}

struct hint hint_for_frame(const struct trace *trace, size_t index) {
  const struct frame *frame = &trace->frames.items[index];
  bool is_as_stopped = index == 0 && !frame->in_hook;
  struct hint hint = {
      .pc = frame->site->pc,
      .stack_pointer =
          is_as_stopped ? trace->thread->registers.value[REGISTER_SP] : frame_sp(frame),
      .cfa = frame->cfa ?: frame_sp(frame) + site_arch(frame->site)->pushed_by_call,
      .ends_backtrace = ends_backtrace(trace, index),
      .overwritten = frame->overwritten,
      .deduced = frame->source == SHSTK_SOURCE_DEDUCED,
      .has_other_pcs = frame->site->other_pc_count != 0,
      .is_wild_return = hint_is_wild_return(&trace->frames, index),
  };
  bool has_caller =
      hint.is_wild_return || (index + 1 < trace->frames.count && !frame[1].gap_before);
  if (!hint.ends_backtrace && has_caller && needs_help(frame)) {
    hint.needs_help = true;
    hint.caller = frame_registers(&frame[1]);
  }
  if (hint.needs_help || hint.ends_backtrace)
    hint.function = site_facts(frame->site)->range.start ?: frame->site->pc;
  return hint;
}

bool hint_for_hook(struct engine *engine, const struct trace *trace, size_t index,
                   struct hint *hint) {
  const struct frame *frame = &trace->frames.items[index];
  struct registers stopped, caller = frame_registers(frame);
  if (!frame->in_hook || caller.known == registers_all(&engine->target->arch->abi) ||
      !hooks_stopped_registers(engine, trace, index, &stopped))
    return false;
  struct site *hook = sites_get(&engine->sites, stopped.value[REGISTER_PC], true);
  *hint = (struct hint){
      .pc = hook->pc,
      .stack_pointer = stopped.value[REGISTER_SP],
      .cfa = frame_sp(frame),
      .function = site_facts(hook)->range.start ?: hook->pc,
      .caller = caller,
      .needs_help = true,
  };
  return hooks_are_aborting(engine, hook);
}

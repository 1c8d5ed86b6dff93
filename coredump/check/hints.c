#include "coredump/check/hints.h"

#include "coredump/walk/hooks.h"
#include "coredump/walk/step.h"

bool hint_is_wild_return(const struct frames *frames, size_t index) {
  const struct frame *frame = &frames->items[index];
  return index + 1 < frames->count && frame->placement == PLACED_BY_RECOVERY &&
         frame->cfa == frame_sp(frame) && frame[1].source == SHSTK_SOURCE_DEDUCED &&
         frame[1].gap_before && !frame[1].gap_bytes;
}

// Whether the frame's CFI leads to the caller that the trace has, whatever source gave that.
static bool cfi_finds_caller(struct engine *engine, const struct frame *frame) {
  struct registers registers = frame_registers(frame);
  struct step step;
  const struct frame *caller = &frame[1];
  return step_by_any_rules(engine, frame->site, &registers, &step) &&
         step.found == caller->site->pc && step.caller.value[REGISTER_SP] == frame_sp(caller) &&
         (!frame_knows(caller, REGISTER_FP) || register_known(&step.caller, REGISTER_FP));
}

// Whether a debugger may take a wrong value of one of the caller's registers from a damaged stack.
static bool may_misread_registers(const struct frame *frame) {
  bool caller_is_derived =
      frame[1].placement == PLACED_BY_SIZE || frame[1].placement == PLACED_BY_SEARCH;
  return frame_is_damaged(frame) || frame->overwritten || caller_is_derived ||
         (site_loads_cfa(frame->site) && frame->placement != PLACED_BY_RULES);
}

// A debugger goes by the CFI of a signal trampoline, and Go's does not say that it is one.
static bool is_hidden_trampoline(const struct frame *frame) {
  return frame->is_restorer && frame->site->has_rules && !frame->site->rules.signal_frame;
}

// Whether a debugger takes the frame's exact PC for a return address, and so looks one byte back.
static bool is_taken_for_call(const struct trace *trace, const struct frame *frame) {
  return frame > trace->frames.items && frame->site->exact &&
         (frame->is_made_up || is_hidden_trampoline(&frame[-1]));
}

// One byte back from a function's start is another function, so the debugger is given the next
// byte.
static uint64_t pc_for_debugger(const struct trace *trace, const struct frame *frame) {
  uint64_t pc = frame->site->pc;
  return pc + (is_taken_for_call(trace, frame) && pc == site_facts(frame->site)->range.start);
}

static bool needs_help(struct engine *engine, const struct trace *trace,
                       const struct frame *frame) {
  if (!frame_knows(&frame[1], REGISTER_SP))
    return false;
  if (!frame->cfa || frame->is_restorer)
    return is_hidden_trampoline(frame);
  if (is_taken_for_call(trace, frame) || pc_for_debugger(trace, &frame[1]) != frame[1].site->pc)
    return true;
  return (trace->verdict == SHSTK_VERDICT_DAMAGED && may_misread_registers(frame)) ||
         frame->slots[SHSTK_SLOT_FRAME_POINTER].state == SLOT_SPENT ||
         !cfi_finds_caller(engine, frame);
}

// With no CFI, a debugger takes a function to have just been called, unless it sees a frame pointer
// being set. With a link register, it does so only where there is no code.
static bool needs_no_cfi(struct engine *engine, const struct frame *frame) {
  struct site *site = frame->site;
  uint64_t pushed = site_arch(site)->pushed_by_call;
  return site->exact && !site->has_rules && frame->cfa == frame_sp(frame) + pushed &&
         (pushed ? !site_facts(site)->keeps_frame_pointer
                 : !modules_hold_code(&engine->modules, site->pc));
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

// A frame that only a search has placed knows its CFA, and not its stack pointer. 0 where unknown.
static uint64_t find_stack_pointer(const struct frame *frame) {
  if (frame_knows(frame, REGISTER_SP))
    return frame_sp(frame);
  return frame->cfa && site_frame_size(frame->site) ? frame->cfa - site_frame_size(frame->site) : 0;
}

// A debugger would make frames up from generated code without CFI. So it is led to the next frame
// whose place is known, even over a gap, and is stopped where there is none.
static void lead_through_generated(const struct trace *trace, const struct frame *frame,
                                   struct hint *hint) {
  const struct frame *caller = frame + 1, *end = trace->frames.items + trace->frames.count;
  while (caller < end && !find_stack_pointer(caller))
    caller++;
  hint->is_precaution = false;
  hint->function = frame->site->pc;
  hint->ends_backtrace = caller == end;
  hint->needs_help = caller < end;
  if (hint->ends_backtrace)
    return;
  hint->skips_frames = caller > frame + 1 || caller->gap_before;
  hint->caller = frame_registers(caller);
  register_set(&hint->caller, REGISTER_SP, find_stack_pointer(caller));
  register_set(&hint->caller, REGISTER_PC, pc_for_debugger(trace, caller));
}

struct hint hint_for_frame(struct engine *engine, const struct trace *trace, size_t index) {
  const struct frame *frame = &trace->frames.items[index];
  engine->target->vector_words = trace->thread->vector_words;
  bool is_as_stopped = index == 0 && !frame->in_hook;
  struct hint hint = {
      .pc = pc_for_debugger(trace, frame),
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
  if (!hint.ends_backtrace && has_caller && needs_help(engine, trace, frame)) {
    hint.needs_help = true;
    hint.caller = frame_registers(&frame[1]);
    register_set(&hint.caller, REGISTER_PC, pc_for_debugger(trace, &frame[1]));
    if (frame->site->has_rules && !frame[1].site->exact && !hint.is_wild_return)
      hint.tail_calls = tail_calls_between(frame[1].site, frame->site);
  }
  // With no damage, a debugger may go on where the trace ends, or have a file that is missing here.
  bool lacks_file = frame->site->module && !frame->site->file;
  bool may_manage = hint.needs_help && (lacks_file || needs_no_cfi(engine, frame));
  hint.is_precaution =
      trace->verdict != SHSTK_VERDICT_DAMAGED && (hint.ends_backtrace || may_manage);
  if (hint.needs_help || hint.ends_backtrace)
    hint.function = site_facts(frame->site)->range.start ?: frame->site->pc;
  if (site_is_generated(frame->site) && !frame->site->has_rules && !frame->is_restorer &&
      frame_knows(frame, REGISTER_SP) && !frame_is_damaged(frame))
    lead_through_generated(trace, frame, &hint);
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

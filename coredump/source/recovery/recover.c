#include "coredump/source/recovery/recover.h"

#include "coredump/source/recovery/deduce.h"
#include "coredump/source/recovery/overwrite.h"
#include "coredump/source/recovery/resume.h"
#include "symbolize/base/array.h"

#include <stdlib.h>

enum {
  MAX_SPENT_DEPTH = 64 << 10, // of a slot whose frame has been popped
};

static struct frame *last_frame(const struct trace *trace) {
  return &trace->frames.items[trace->frames.count - 1];
}

// A jump may drop the high bits of its target.
static bool are_one_address(const struct engine *engine, uint64_t a, uint64_t b) {
  return target_strip_signature(engine->target, a ^ b) % engine->target->arch->address_limit == 0;
}

// A link register does not tell from where it was loaded. This takes the slot at `depth` if that
// has the address, else the highest word below the CFA that has; or 0.
static uint64_t find_spent_slot(struct engine *engine, uint64_t cfa, uint64_t depth,
                                uint64_t address) {
  uint64_t word;
  if (depth && target_read_word(engine->target, cfa - depth, &word) &&
      are_one_address(engine, word, address))
    return cfa - depth;
  for (depth = WORD_BYTES;
       depth <= MAX_SPENT_DEPTH && target_read_word(engine->target, cfa - depth, &word);
       depth += WORD_BYTES)
    if (are_one_address(engine, word, address))
      return cfa - depth;
  return 0;
}

// The slot from which a return has just taken this frame's address, if that is where no call
// returns to; else 0. The function that returned has left no trace.
static uint64_t slot_of_wild_return(struct engine *engine, const struct frame *frame) {
  uint64_t pc = frame->site->pc, slot = frame_sp(frame) - WORD_BYTES, found;
  if (!frame->site->exact || frame->is_restorer || sites_could_return_to(&engine->sites, pc))
    return 0;
  if (!engine->target->arch->pushed_by_call) {
    struct registers registers = frame_registers(frame);
    bool is_wild = target_read_pending_return(engine->target, &registers, &found) &&
                   are_one_address(engine, found, pc);
    return is_wild ? find_spent_slot(engine, frame_sp(frame), 0, found) : 0;
  }
  if (!target_read_word(engine->target, slot, &found) || found != pc)
    return 0;
  // After a call through a bad pointer, the word beneath may be the same by chance.
  uint64_t pushed;
  bool may_be_call = frame_sp(frame) % FRAME_ALIGNMENT &&
                     target_read_return_address(engine->target, frame_sp(frame), &pushed) &&
                     sites_could_return_to(&engine->sites, pushed) &&
                     !site_callee(sites_get(&engine->sites, pushed, false));
  return may_be_call ? 0 : slot;
}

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
          (frame == last_frame(trace) && !shows_damage(engine, frame)));
}

// Whether the call that `frame` is making can have led to the frame before it. Where the walk went
// on to break off, an overwrite may have made that address, and less will do to doubt it.
static bool is_believable(struct engine *engine, const struct trace *trace,
                          const struct frame *frame, bool broke_off) {
  const struct frame *callee = frame - 1;
  if (callee->source == SHSTK_SOURCE_SIGNAL_CONTEXT && slot_of_wild_return(engine, callee))
    return false;
  if (frame->source != SHSTK_SOURCE_UNWIND || frame->is_restorer || !callee->site->has_rules)
    return true;
  if (!broke_off)
    return callers_link_quickly(&engine->routines, frame->site, callee->site) != LINK_NONE;
  enum link link = callers_link(&engine->routines, frame->site, callee->site);
  return link == LINK_DIRECT ||
         (link == LINK_POSSIBLE && !may_be_overwritten(engine, trace, frame));
}

// Returns whether there were any.
static bool drop_unbelievable_frames(struct engine *engine, struct trace *trace, bool broke_off) {
  for (size_t i = 1; i < trace->frames.count; i++) {
    if (!is_believable(engine, trace, &trace->frames.items[i], broke_off)) {
      trace_drop_frames(engine, trace, i);
      return true;
    }
  }
  return false;
}

// Unwinds for as long as the stack can be believed.
static enum unwind_result unwind_soundly(struct engine *engine, struct trace *trace) {
  enum unwind_result result = unwind_all(engine, trace);
  if (drop_unbelievable_frames(engine, trace, false))
    result = UNWIND_BAD_ADDRESS;
  if (result == UNWIND_BAD_ADDRESS)
    drop_unbelievable_frames(engine, trace, true);
  return result;
}

// The call graph goes past PLT stubs, so one stands for where it leads, if that is known.
static struct routine *running_routine(struct engine *engine, struct site *site) {
  uint64_t linked = site->exact ? code_stub_target(&engine->modules, site->pc) : 0;
  struct routine *own = routine_of(&engine->routines, site);
  struct routine *routine = linked ? routine_at(&engine->routines, linked) : own;
  bool is_stub = routine && routine_read(&engine->routines, routine)->is_stubs;
  return is_stub ? NULL : routine;
}

// False unless the last frame's slot is sure, by its rules and its code alike. `is_stopped` is set
// if the thread itself has found that slot bad, or its canary.
static bool find_gap(struct engine *engine, const struct trace *trace, struct gap *gap,
                     bool *is_stopped) {
  const struct frame *frame = last_frame(trace);
  *gap = (struct gap){.cfa = frame_sp(frame), .slot = slot_of_wild_return(engine, frame)};
  if (!target_read_word(engine->target, thread_canary_address(engine->target->arch, trace->thread),
                        &gap->canary))
    gap->canary = 0;
  *is_stopped = gap->has_returned = gap->slot;
  if (gap->slot)
    return target_region(engine->target, gap->slot);
  if (site_is_changing_frames(frame->site))
    return false; // libgcc lands an exception by rewriting its own slot
  struct registers registers = frame_registers(frame);
  struct step step;
  bool returns = site_is_at_return(frame->site);
  *is_stopped = (returns && trace->crashed) ||
                (trace->frames.count > 1 && site_is_protector_failure(frame[-1].site));
  if (!step_by_size(engine, frame->site, &registers, &step)) {
    if (!step_by_rules(engine, frame->site, &registers, &step))
      return false;
  } else if (!returns && site_is_based_on(frame->site, REGISTER_SP) &&
             step.cfa != frame_sp(frame) + (uint64_t)frame->site->rules.cfa_offset) {
    return false;
  }
  gap->inner = running_routine(engine, frame->site);
  gap->cfa = step.cfa;
  gap->slot = step.slot
                  ?: find_spent_slot(engine, step.cfa,
                                     site_slot_depth(engine->target->arch, frame->site), step.word);
  const struct region *stack = target_region(engine->target, frame_sp(frame));
  return stack && range_holds(stack->range, gap->slot) &&
         (step.slot ?: step.cfa) >= frame_sp(frame) && (frame->site->has_rules || *is_stopped);
}

// With nothing beyond to confirm it, the word itself must be past doubt. A context's first frame
// may end in any address or small number.
static bool is_plainly_overwritten(struct engine *engine, uint64_t slot) {
  return overwrite_shows_in(engine, slot) && overwrite_shows_in(engine, slot - WORD_BYTES);
}

static enum unwind_result add_survivors(struct engine *engine, struct trace *trace,
                                        const struct resumption *resumption,
                                        uint64_t missing_bytes) {
  const struct survivor *first = resumption->first;
  bool is_sure = !resumption->site->other_pc_count;
  struct frame *frame = trace_add_frame(engine, trace, resumption->site,
                                        is_sure ? SHSTK_SOURCE_SCAN : SHSTK_SOURCE_DEDUCED);
  if (!frame)
    return UNWIND_LIMIT;
  struct registers registers = survivor_registers(first);
  frame_set_registers(engine, frame, &registers);
  frame->gap_before = missing_bytes != 0;
  frame->gap_bytes = missing_bytes;
  struct unwinder unwinder = {0};
  enum unwind_result result = UNWOUND;
  for (const struct survivor *next = first; result == UNWOUND;) {
    frame = last_frame(trace);
    if (frame->source == SHSTK_SOURCE_UNWIND)
      frame->source = SHSTK_SOURCE_SCAN;
    if (next && next->site->pc == frame->site->pc) {
      if (next->frame_pointer)
        frame_set_register(frame, REGISTER_FP, next->frame_pointer);
      next = next->caller;
    }
    result = unwind_once(&unwinder, engine, trace);
  }
  return result;
}

enum unwind_result recover_frames(struct engine *engine, struct trace *trace) {
  bool is_wild = slot_of_wild_return(engine, last_frame(trace)), is_stopped;
  enum unwind_result result = is_wild ? UNWIND_BAD_ADDRESS : unwind_soundly(engine, trace);
  struct gap gap;
  if (result != UNWIND_BAD_ADDRESS || !find_gap(engine, trace, &gap, &is_stopped))
    return result;

  size_t inner = trace->frames.count - 1;
  struct survivors survivors = survivors_find(engine, gap.cfa, gap.canary);
  struct resumption resumption = resume_choose(engine, &survivors, &gap);
  if (is_stopped || resumption.fits || is_plainly_overwritten(engine, gap.slot)) {
    deduce_mark_lost(engine, last_frame(trace), gap.cfa, gap.slot);
    const struct survivor *first = resumption.first;
    trace->outer_frames_lost = !first;
    trace->overwrite_limit = gap.end;
    if (first)
      result =
          add_survivors(engine, trace, &resumption,
                        deduce_frames(engine, trace, resumption.paths, gap, survivor_call(first)));
  }
  if (slot_of_wild_return(engine, &trace->frames.items[inner]) && inner + 1 < trace->frames.count)
    trace->frames.items[inner + 1].gap_before = true;
  paths_close(resumption.paths);
  free(survivors.items);
  return result;
}

uint64_t recover_up_to(struct engine *engine, struct trace *trace, uint64_t slot,
                       struct site *caller) {
  struct gap gap;
  uint64_t found;
  if (!find_gap(engine, trace, &gap, &(bool){false}) || !gap.inner || gap.cfa > slot ||
      target_region(engine->target, gap.slot) != target_region(engine->target, slot) ||
      !target_read_return_address(engine->target, gap.slot, &found) ||
      sites_could_return_to(&engine->sites, found))
    return UINT64_MAX;
  uint64_t depth = call_slot_depth(&engine->routines, call_before(&engine->routines, caller->pc));
  if (!depth)
    return UINT64_MAX;
  struct known_call call = {caller, slot, slot + depth};
  gap.end = overwrite_find_end(engine, gap.slot, slot);
  struct paths *paths = paths_open(engine, gap);
  uint64_t missing_bytes = UINT64_MAX;
  if (paths && paths_weigh(paths, call) > 0) {
    deduce_mark_lost(engine, last_frame(trace), gap.cfa, gap.slot);
    missing_bytes = deduce_frames(engine, trace, paths, gap, call);
  }
  paths_close(paths);
  return missing_bytes;
}

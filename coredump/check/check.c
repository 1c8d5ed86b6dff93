#include "coredump/check/check.h"

#include "coredump/check/frame_pointer.h"
#include "coredump/check/place.h"
#include "coredump/check/realigned.h"
#include "coredump/check/verdict.h"

#include <string.h>

struct check {
  struct placer placer;
  struct engine *engine;
  struct trace *trace;
  struct frame_pointer_history frame_pointer;
};

static struct frame *frame_at(const struct check *check, size_t index) {
  return &check->trace->frames.items[index];
}

static void lose_track(struct check *check, size_t next) {
  struct frame *caller = frame_at(check, next);
  frame_pointer_restart(&check->frame_pointer, next);
  if (caller->site)
    frame_set_register(caller, REGISTER_PC, caller->site->pc);
}

static void explain_lost(struct check *check, const struct frame *frame) {
  uint64_t word;
  if (!frame->site)
    return; // check_signal has already given a reason
  if (check->engine->budget->exhausted)
    trace_set_unknown(check->trace, (struct reason){.code = REASON_SEARCH_EXHAUSTED});
  else if (!check->engine->target->lacks_layout &&
           !target_region(check->engine->target, check->placer.floor))
    trace_set_unknown(check->trace, (struct reason){.code = REASON_STACK_POINTER_UNMAPPED});
  else if (!target_read_word(check->engine->target, check->placer.floor, &word))
    trace_set_unknown(check->trace, (struct reason){.code = REASON_STACK_UNREADABLE});
  else if (frame->site->has_rules)
    trace_set_unknown(check->trace,
                      (struct reason){.code = REASON_FRAME_NOT_FOUND, .site = frame->site});
  else
    trace_set_unknown(check->trace,
                      (struct reason){.code = REASON_NO_UNWIND_RULES, .site = frame->site});
}

// A return that was refused though its address is right had a wrong signature.
static bool is_intact(const struct check *check, size_t index, const struct step *step,
                      uint64_t expected) {
  const struct refused_return *refused = &check->trace->refused;
  bool was_refused = index == 0 && refused->cause && refused->slot == step->slot &&
                     refused->expected && refused->expected->pc == expected;
  return step->found == expected && !was_refused;
}

static void accept(struct check *check, size_t index, const struct step *step, size_t next) {
  struct frame *frame = frame_at(check, index);
  struct slot *slot = &frame->slots[SHSTK_SLOT_RETURN_ADDRESS];
  frame_place(frame, step->cfa, step->placement);
  *slot = (struct slot){step->slot, frame_at(check, next)->site->pc, step->word,
                        .state = SLOT_UNCHECKED};
  if (frame_at(check, next)->source == SHSTK_SOURCE_SHADOW)
    slot->state = is_intact(check, index, step, slot->expected) ? SLOT_INTACT : SLOT_DAMAGED;
  if (slot->state == SLOT_DAMAGED && frame->site && site_returns_by_link(frame->site))
    frame_set_register(frame, site_arch(frame->site)->abi.return_address, slot->expected);
  check->placer.after_damage = slot->state == SLOT_DAMAGED;
  frame_set_registers(check->engine, frame_at(check, next), &step->caller);
  frame_set_register(frame_at(check, next), REGISTER_PC, slot->expected);
  frame_pointer_check(&check->frame_pointer, index);
  frame_pointer_follow(&check->frame_pointer, index, step, next);
}

// The stack pointer was wrong, so the return took its address from the wrong place. This records
// that word as the damage, and gives the frame its true stack pointer.
static void note_displaced_return(struct check *check, const struct step *step) {
  struct frame *frame = frame_at(check, 0);
  struct slot *slot = &frame->slots[SHSTK_SLOT_RETURN_ADDRESS];
  slot->address = check->trace->refused.slot;
  if (target_read_word(check->engine->target, slot->address, &slot->found))
    slot->state = SLOT_DAMAGED;
  uint64_t size_at_return = check->engine->target->arch->pushed_by_call;
  if (frame_sp(frame) + size_at_return == check->trace->refused.cfa)
    frame_set_register(frame, REGISTER_SP, step->cfa - size_at_return);
  check->trace->refused.cause = SHSTK_REFUSAL_STACK_POINTER;
}

static bool rules_misplace(const struct frame *frame) {
  return frame->site && site_is_based_on(frame->site, REGISTER_SP) &&
         frame_knows(frame, REGISTER_SP) &&
         frame_sp(frame) + (uint64_t)frame->site->rules.cfa_offset != frame->cfa;
}

static bool has_strayed(const struct check *check, const struct frame *frame) {
  const struct target *target = check->engine->target;
  return frame->placement == PLACED_BY_SEARCH && frame_knows(frame, REGISTER_SP) &&
         target_region(target, frame_sp(frame)) != target_region(target, frame->cfa - 1);
}

static bool insert_caller(struct check *check, size_t index, struct site *site) {
  struct frames *frames = &check->trace->frames;
  size_t moved = frames->count - index - 1;
  for (size_t i = 0; i <= moved; i++)
    if (!engine_spend(check->engine))
      return false;
  if (!trace_add_frame(check->engine, check->trace, site, SHSTK_SOURCE_UNWIND))
    return false;
  struct frame caller = frames->items[frames->count - 1];
  memmove(&frames->items[index + 2], &frames->items[index + 1], moved * sizeof caller);
  frames->items[index + 1] = caller;
  check->placer.confirmed_until += check->placer.confirmed_until > index;
  check->placer.assumed_until += check->placer.assumed_until > index;
  return true;
}

static void accept_jump(struct check *check, size_t index, const struct placing *placing) {
  struct trace *trace = check->trace;
  struct frame *frame = frame_at(check, index);
  for (size_t dead = index + 1; dead < placing->resume; dead++)
    frame_at(check, dead)->abandoned = true;
  bool has_caller = placing->resume < trace->frames.count;
  frame_place(frame, placing->step.cfa, placing->step.placement);
  if (has_caller)
    accept(check, index, &placing->step, placing->resume);
  trace_set_unknown(trace, (struct reason){.code = REASON_DEAD_ENTRIES});
  if (index != 0 || !trace->refused.cause)
    return;
  if (frame_is_damaged(frame))
    trace->refused.expected = frame_at(check, placing->resume)->site;
  else
    trace->refused = (struct refused_return){SHSTK_REFUSAL_JUMP, trace->refused.slot,
                                             trace->refused.cfa, NULL, trace->refused.found};
}

// Returns the index of the next frame to check.
static size_t check_call(struct check *check, size_t index) {
  struct trace *trace = check->trace;
  struct frame *frame = frame_at(check, index);
  struct placing placing = place_frame(&check->placer, index);
  bool refused_here = index == 0 && trace->refused.cause;
  switch (placing.finding) {
  case FOUND_SLOT:
  case FOUND_DISPLACED:
    accept(check, index, &placing.step, index + 1);
    if (refused_here && placing.step.slot != trace->refused.slot)
      note_displaced_return(check, &placing.step);
    frame->wrong_rules |= rules_misplace(frame);
    if (has_strayed(check, frame))
      trace_set_unknown(trace,
                        (struct reason){.code = REASON_STACK_POINTER_STRAYED, .site = frame->site});
    return index + 1;
  case FOUND_AFTER_JUMP:
    accept_jump(check, index, &placing);
    return placing.resume;
  case FOUND_HIDDEN_CALL:
    if (!insert_caller(check, index, placing.hidden))
      break;
    accept(check, index, &placing.step, index + 1);
    return index + 1;
  case FOUND_OTHER_STACK:
    trace_set_unknown(trace, (struct reason){.code = REASON_STACK_SWITCHED});
    if (refused_here)
      trace->refused.cause = SHSTK_REFUSAL_STACK_SWITCH;
    return trace->frames.count;
  case FOUND_NOTHING:
    break;
  }
  if (frame[1].source == SHSTK_SOURCE_SHADOW) {
    frame->slots[SHSTK_SLOT_RETURN_ADDRESS] =
        (struct slot){0, frame[1].site->pc, .state = SLOT_LOST};
    explain_lost(check, frame);
  }
  lose_track(check, index + 1);
  return index + 1;
}

// The context lies on the stack that may be smashed, so it must look as the kernel wrote it, and
// the call that the next entry returns from must be able to lead to its program counter.
static void check_signal(struct check *check, size_t index) {
  struct frame *restorer = frame_at(check, index), *interrupted = restorer + 1;
  struct registers registers = frame_registers(restorer);
  lose_track(check, index + 1);
  if (interrupted->site)
    return; // the walk of a software stack has already read this context
  bool trusted = step_over_signal(check->engine, &registers, &registers);
  if (trusted) {
    struct site *site = sites_get(&check->engine->sites, registers.value[REGISTER_PC], true);
    struct site *caller = index + 2 < check->trace->frames.count ? restorer[2].site : NULL;
    trusted = !caller || caller->exact || !callers_link_is_impossible(caller, site);
    interrupted->site = trusted ? site : NULL;
  }
  if (!trusted) {
    trace_set_unknown(check->trace, (struct reason){.code = REASON_CONTEXT_LOST});
    return;
  }
  frame_set_registers(check->engine, interrupted, &registers);
  restorer->placement = PLACED_BY_RULES;
  check->placer.after_damage = false;
}

// The last frame has no entry to compare its slot with, but its frame pointer can still be checked.
static void check_last(struct check *check, size_t index) {
  struct engine *engine = check->engine;
  struct frame *frame = frame_at(check, index);
  struct registers registers = frame_registers(frame);
  struct step ruled, sized, *step = NULL;
  bool by_rules = step_by_rules(engine, frame->site, &registers, &ruled);
  if (by_rules && sites_could_return_to(&engine->sites, ruled.found))
    step = &ruled;
  else if (step_by_size(engine, frame->site, &registers, &sized) &&
           (check->placer.after_damage || sites_could_return_to(&engine->sites, sized.found)))
    step = &sized;
  if (!step)
    return;
  frame_place(frame, step->cfa, step->placement);
  frame_pointer_check(&check->frame_pointer, index);
}

// Recovery has judged this frame's return slot. This checks the frame pointer saved beside it.
static void check_recovered(struct check *check, size_t index) {
  struct frame *frame = frame_at(check, index);
  struct registers registers = frame_registers(frame);
  struct step step;
  bool stepped =
      step_at(check->engine, frame->site, &registers, frame->cfa, frame->placement, &step);
  frame_pointer_check(&check->frame_pointer, index);
  check->placer.after_damage = true;
  if (index + 1 == check->trace->frames.count)
    return;
  if (!stepped || frame[1].gap_before)
    return lose_track(check, index + 1);
  frame_set_registers(check->engine, &frame[1], &step.caller);
  frame_set_register(&frame[1], REGISTER_PC, frame[1].site->pc);
  frame_pointer_follow(&check->frame_pointer, index, &step, index + 1);
}

// A minidump lacks the canary's original. The functions that report the failure began after the
// overflow, so any of them that has a canary has a sound copy. Else the value stays unknown.
static void compare_with_inner_canary(struct check *check, size_t index, struct slot *slot) {
  struct target *target = check->engine->target;
  for (size_t i = 0; i < index && !slot->expected; i++) {
    const struct frame *inner = frame_at(check, i);
    if (inner->site && !inner->site->exact && inner->cfa && site_facts(inner->site)->canary)
      target_read_word(target, inner->cfa + (uint64_t)site_facts(inner->site)->canary,
                       &slot->expected);
  }
  if ((slot->expected & 0xff) && (slot->expected & 0xff00)) // a canary has a zero in one of those
    slot->expected = 0;
  if (target_read_word(target, slot->address, &slot->found) &&
      (!slot->expected || slot->found != slot->expected))
    slot->state = SLOT_DAMAGED;
}

// A frame that called __stack_chk_fail has said itself that its canary is wrong.
static void check_canary(struct check *check, size_t index) {
  struct target *target = check->engine->target;
  struct frame *frame = frame_at(check, index);
  if (!frame->cfa || !frame->site || !frame[-1].site || frame_is_damaged(frame) ||
      target->repaired || !site_is_protector_failure(frame[-1].site))
    return;
  struct slot slot =
      frame_read_canary(target, check->trace->thread, site_facts(frame->site), frame->cfa);
  if (slot.state == SLOT_UNCHECKED && target->is_minidump && site_facts(frame->site)->canary)
    compare_with_inner_canary(check, index, &slot);
  if (slot.state == SLOT_DAMAGED)
    frame->slots[SHSTK_SLOT_CANARY] = slot;
  else
    trace_set_unknown(check->trace, (struct reason){.code = REASON_CANARY_LOST});
}

// Nearly always no frame has been dropped, and copying millions onto themselves would be slow.
static void move_frame(struct frame *to, const struct frame *from) {
  if (to != from)
    *to = *from;
}

static void set_ended_calls_aside(struct engine *engine, struct trace *trace) {
  struct frame *frames = trace->frames.items;
  size_t kept = 0;
  for (size_t i = 0; i < trace->frames.count; i++) {
    if (!frames[i].abandoned)
      move_frame(&frames[kept++], &frames[i]);
    else if (frames[i].site)
      trace_add_candidate(engine, trace, frames[i]);
  }
  trace_drop_frames(engine, trace, kept);
  engine->frame_count += trace->candidates.count;
}

static void turn_lost_contexts_into_gaps(struct engine *engine, struct trace *trace) {
  struct frame *frames = trace->frames.items;
  size_t kept = 0;
  bool gap = false;
  for (size_t i = 0; i < trace->frames.count; i++) {
    if (frames[i].site) {
      frames[i].gap_before |= gap;
      move_frame(&frames[kept++], &frames[i]);
    } else if (target_is_partial(engine->target)) {
      trace_set_incomplete(trace, (struct reason){.code = REASON_CONTEXT_TRUNCATED});
    }
    gap = !frames[i].site;
  }
  trace_drop_frames(engine, trace, kept);
}

void check_trace(struct engine *engine, struct trace *trace) {
  struct check check = {
      .placer = {.engine = engine, .trace = trace},
      .engine = engine,
      .trace = trace,
      .frame_pointer = {.engine = engine, .trace = trace},
  };
  for (size_t index = 0; index < trace->frames.count;) {
    const struct frame *frame = frame_at(&check, index);
    if (frame_knows(frame, REGISTER_SP))
      check.placer.floor = frame_sp(frame);
    if (frame->placement == PLACED_BY_RECOVERY)
      check_recovered(&check, index++);
    else if (index + 1 == trace->frames.count)
      check_last(&check, index++);
    else if (frame[1].gap_before && frame->placement != PLACED_BY_HOOK)
      lose_track(&check, ++index);
    else if (frame->is_restorer)
      check_signal(&check, index++);
    else
      index = check_call(&check, index);
  }
  set_ended_calls_aside(engine, trace);
  for (size_t index = 1; index < trace->frames.count && index < PROTECTOR_DEPTH; index++)
    check_canary(&check, index);
  for (size_t index = 0; index + 1 < trace->frames.count; index++)
    realigned_check(engine, trace, index);
  turn_lost_contexts_into_gaps(engine, trace);
  verdict_give(trace);
}

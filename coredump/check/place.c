#include "coredump/check/place.h"

#include "coredump/check/jump.h"

enum {
  MAX_JUMPS_SOUGHT = 32 // in frames that are all overwritten, where each search is a long one
};

static struct placing found(enum finding finding, const struct step *step) {
  return (struct placing){.finding = finding, .step = *step};
}

// Whether the CFI and the machine code, which are independent witnesses, tell the same story.
static enum answer rules_agree_with_code(const struct frame *frame, const struct step *step) {
  const struct code_facts *facts = site_facts(frame->site);
  if (!facts->has_frame_size || !frame->site->has_rules || !frame_knows(frame, REGISTER_SP))
    return ANSWER_UNKNOWN;
  return frame_sp(frame) + facts->frame_size == step->cfa ? ANSWER_YES : ANSWER_NO;
}

static bool is_stopped_return(const struct placer *placer, size_t index) {
  return index == 0 && placer->trace->refused.cause;
}

// With frame pointers, any address of code in the slot unwinds to the true callers. Such a chain
// therefore says nothing about the address.
static bool rejoins_by_frame_pointer(const struct placer *placer, size_t index,
                                     const struct step *from) {
  struct site *site = sites_get(&placer->engine->sites, from->found, false);
  struct step step;
  return site_is_based_on(site, REGISTER_FP) &&
         step_by_rules(placer->engine, site, &from->caller, &step) &&
         jump_find_by_slot(placer->engine, placer->trace, index, &step, true);
}

// Whether the wrong address in the slot unwinds soundly, as after a switch of stacks. An overflow
// seldom puts return addresses at the right distances, and an exploit's gadgets do not follow
// calls.
static bool starts_own_chain(const struct placer *placer, size_t index, const struct step *from) {
  if (rejoins_by_frame_pointer(placer, index, from))
    return false;
  struct engine *engine = placer->engine;
  struct step step = *from;
  for (int depth = 0; depth < 2; depth++) {
    struct site *site = sites_get(&engine->sites, step.found, false);
    struct registers registers = step.caller;
    if (site_is_outermost(site))
      return depth > 0;
    if (!step_by_rules(engine, site, &registers, &step) ||
        !modules_hold_code(&engine->modules, step.found))
      return false;
    if (!sites_could_return_to(&engine->sites, step.found))
      return site_is_named(sites_get(&engine->sites, step.found, true), "__start_context");
    // A stack that is filled with one address would pass for a recursion.
    if (step.found == site->pc && site_callee(site) && !callers_link_is_direct(site, site))
      return false;
  }
  return true;
}

static struct placing search(struct placer *placer, size_t index) {
  struct step step;
  if (probe_search(placer->engine, placer->trace, index, placer->floor, &step) ||
      probe_count_back(placer->engine, placer->trace, index, placer->floor, &step))
    return found(FOUND_SLOT, &step);
  return (struct placing){.finding = FOUND_NOTHING};
}

// The index of the frame's true caller if a jump has landed in it, or else 0. `beyond` is what
// follows if none has.
static size_t find_jump(struct placer *placer, size_t index, const struct step *step,
                        struct probe beyond) {
  struct engine *engine = placer->engine;
  const struct trace *trace = placer->trace;
  if (probe_is_clean(beyond) && beyond.matches)
    return 0;
  if (sites_could_return_to(&engine->sites, step->found)) {
    size_t resume = jump_find_by_slot(engine, trace, index, step, true);
    if (!resume && !beyond.starts_well)
      resume = jump_find_by_slot(engine, trace, index, step, false);
    if (resume)
      return resume;
    if (starts_own_chain(placer, index, step))
      return !beyond.matches && jump_may_reach_bottom(trace, index) ? trace->frames.count : 0;
  }
  return beyond.matches ? 0 : jump_find_by_frames_beyond(engine, trace, index, step);
}

// No slot beyond this frame is intact, so nothing shows that the next entries are live. They are
// listed all the same, since a recursion through pointers looks just as a jump does.
static struct placing assume_slot(struct placer *placer, size_t index, const struct step *step) {
  struct trace *trace = placer->trace;
  if (!trace->incomplete.code && placer->jumps_sought <= MAX_JUMPS_SOUGHT &&
      jump_may_have_landed(placer->engine, trace, index))
    trace_set_incomplete(
        trace, (struct reason){REASON_JUMP_POSSIBLE, .site = trace->frames.items[index].site});
  return found(FOUND_SLOT, step);
}

// The frame seems to be here, but its slot holds something else. Try each innocent explanation that
// the frames beyond do not rule out.
static struct placing judge_mismatch(struct placer *placer, size_t index, const struct step *step) {
  struct engine *engine = placer->engine;
  struct frame *frame = &placer->trace->frames.items[index];
  struct step elsewhere;
  if (!step->slot && !sites_could_return_to(&engine->sites, step->found))
    return search(placer, index);
  // Where a context is entered by a jump, nothing faults, and its first function is told to return
  // to the start of another.
  if (site_is_changing_frames(frame[1].site) &&
      !sites_could_return_to(&engine->sites, step->found) &&
      frame[1].site->module == modules_find(&engine->modules, step->found))
    return found(FOUND_OTHER_STACK, step);
  if (!step->slot || site_is_changing_frames(frame->site)) {
    bool intact = probe_search(engine, placer->trace, index, placer->floor, &elsewhere);
    return intact && !is_stopped_return(placer, index) ? found(FOUND_DISPLACED, &elsewhere)
                                                       : found(FOUND_OTHER_STACK, step);
  }
  if (index < placer->confirmed_until)
    return found(FOUND_SLOT, step);

  bool is_assumed = index < placer->assumed_until;
  bool returns_somewhere = sites_could_return_to(&engine->sites, step->found);
  struct probe beyond = {0};
  if (!is_assumed)
    beyond = probe_from(engine, placer->trace, index + 1, step->caller, false);
  struct placing jump = found(FOUND_AFTER_JUMP, step);
  bool is_in_doubt = returns_somewhere || !callers_link_is_direct(frame[1].site, frame->site);
  if (is_in_doubt && (!is_assumed || placer->jumps_sought++ < MAX_JUMPS_SOUGHT))
    jump.resume = find_jump(placer, index, step, beyond);
  if (jump.resume) {
    placer->assumed_until = 0;
    return jump;
  }
  if (is_assumed)
    return assume_slot(placer, index, step);

  enum answer agree = rules_agree_with_code(frame, step);
  if (beyond.ends_well && (beyond.matches || (agree == ANSWER_YES && !beyond.mismatches))) {
    placer->confirmed_until = beyond.last_match;
    return found(FOUND_SLOT, step);
  }
  if (!placer->after_damage &&
      probe_search(engine, placer->trace, index, placer->floor, &elsewhere))
    return found(FOUND_DISPLACED, &elsewhere);
  if (returns_somewhere && !beyond.matches && starts_own_chain(placer, index, step))
    return found(FOUND_OTHER_STACK, step);

  // Nothing beyond confirms the place, so it has to stand on its own.
  if (!is_stopped_return(placer, index) &&
      (!frame->site->has_rules || agree == ANSWER_NO || engine->budget->exhausted))
    return search(placer, index);
  if (beyond.matches)
    return found(FOUND_SLOT, step);
  placer->assumed_until = index + 1 + beyond.mismatches;
  return assume_slot(placer, index, step);
}

static bool step_from_refusal(const struct placer *placer, const struct registers *registers,
                              struct step *step) {
  const struct refused_return *refused = &placer->trace->refused;
  struct site *site = placer->trace->frames.items[0].site;
  return step_at(placer->engine, site, registers, refused->cfa,
                 site->has_rules ? PLACED_BY_RULES : PLACED_BY_SIZE, step);
}

struct placing place_frame(struct placer *placer, size_t index) {
  struct engine *engine = placer->engine;
  struct frame *frame = &placer->trace->frames.items[index];
  struct registers registers = frame_registers(frame);
  uint64_t expected = frame[1].site->pc;
  struct step step;

  if (frame->placement == PLACED_BY_HOOK) {
    if (!step_at(engine, frame->site, &registers, frame->cfa, PLACED_BY_HOOK, &step))
      return (struct placing){.finding = FOUND_NOTHING};
    step_trace_to_slots(engine, frame->site, frame[1].site, &step);
    return found(FOUND_SLOT, &step);
  }

  bool placed = is_stopped_return(placer, index)
                    ? step_from_refusal(placer, &registers, &step)
                    : step_to_next_frame(engine, placer->trace, index, frame->site, &registers,
                                         placer->after_damage, &step);
  if (!placed)
    return search(placer, index);
  step_trace_to_slots(engine, frame->site, frame[1].site, &step);
  struct site *hidden = step_hidden_caller(engine, frame->site, &step, frame[1].site);
  if (hidden)
    return (struct placing){FOUND_HIDDEN_CALL, step, .hidden = hidden};
  return step.found == expected ? found(FOUND_SLOT, &step) : judge_mismatch(placer, index, &step);
}

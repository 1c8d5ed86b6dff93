#include "coredump/trace/place.h"

#include "coredump/trace/probe.h"
#include "symbolize/base/array.h"

#include <string.h>

static struct placing found(enum finding finding, const struct step *step) {
  return (struct placing){.finding = finding, .step = *step};
}

// These load another frame's registers, or rewrite their own slots, faster than their rules say.
static bool is_changing_frames(struct site *site) {
  static const char *const names[] = {
      "longjmp",        "setcontext",     "swapcontext",   "_Unwind_RaiseException",
      "_Unwind_Resume", "_Unwind_Forced", "jump_fcontext", "ontop_fcontext",
  };
  const char *symbol = site_symbol(site);
  for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
    if (strstr(symbol, names[i]))
      return true;
  return site_is_based_on(site, DWARF_RSP) && site_facts(site)->switches_stack;
}

// Whether the rules and the machine code, which are independent witnesses, tell the same story.
static enum answer witnesses_agree(const struct frame *frame, const struct step *step) {
  uint64_t size = site_facts(frame->site)->frame_size;
  if (!size || !frame->site->has_rules || !register_known(&frame->registers, DWARF_RSP))
    return ANSWER_UNKNOWN;
  return frame->registers.value[DWARF_RSP] + size == step->cfa ? ANSWER_YES : ANSWER_NO;
}

static bool is_stopped_return(const struct placer *placer, size_t index) {
  return index == 0 && placer->trace->refused.cause;
}

// The slot holds an older entry, and every frame from that one on is in its place.
static bool find_jump(struct placer *placer, size_t index, const struct step *step,
                      size_t *resume) {
  const struct frames *frames = &placer->trace->frames;
  for (*resume = index + 2; *resume < frames->count && engine_spend(placer->engine); ++*resume) {
    struct site *site = frames->items[*resume].site;
    if (site && site->pc == step->found &&
        (site_is_outermost(site) ||
         probe_is_clean(probe_from(placer->engine, placer->trace, *resume, step->caller, true))))
      return true;
  }
  return false;
}

// The slot starts a sound chain of its own. An overflow of return addresses seldom has them at the
// right distances, and gadgets do not follow calls.
static bool starts_own_chain(struct engine *engine, const struct step *from) {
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
      return strstr(site_symbol(sites_get(&engine->sites, step.found, true)), "start_context");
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

// The frame seems to be here, but its slot holds something else. Try each innocent explanation that
// the frames beyond do not rule out.
static struct placing judge_mismatch(struct placer *placer, size_t index, const struct step *step) {
  struct engine *engine = placer->engine;
  struct frame *frame = &placer->trace->frames.items[index];
  struct step elsewhere;
  if (!step->slot || is_changing_frames(frame->site)) {
    bool intact = probe_search(engine, placer->trace, index, placer->floor, &elsewhere);
    return intact && !is_stopped_return(placer, index) ? found(FOUND_DISPLACED, &elsewhere)
                                                       : found(FOUND_OTHER_STACK, step);
  }
  if (index < placer->confirmed_until)
    return found(FOUND_SLOT, step);

  struct probe beyond = probe_from(engine, placer->trace, index + 1, step->caller, false);
  bool returns_somewhere = sites_could_return_to(&engine->sites, step->found);
  struct placing jump = found(FOUND_AFTER_JUMP, step);
  if (returns_somewhere && !(probe_is_clean(beyond) && beyond.matches) &&
      find_jump(placer, index, step, &jump.resume))
    return jump;

  enum answer agree = witnesses_agree(frame, step);
  if (beyond.ends_well && (beyond.matches || (agree == ANSWER_YES && !beyond.mismatches))) {
    placer->confirmed_until = beyond.last_match;
    return found(FOUND_SLOT, step);
  }
  if (!placer->after_damage &&
      probe_search(engine, placer->trace, index, placer->floor, &elsewhere))
    return found(FOUND_DISPLACED, &elsewhere);
  if (returns_somewhere && !beyond.matches && starts_own_chain(engine, step))
    return found(FOUND_OTHER_STACK, step);

  // Nothing beyond confirms the place, so it has to stand on its own.
  if (!is_stopped_return(placer, index) && (!frame->site->has_rules || agree == ANSWER_NO))
    return search(placer, index);
  if (!beyond.matches)
    placer->confirmed_until = index + 1 + beyond.mismatches;
  return found(FOUND_SLOT, step);
}

struct placing place_frame(struct placer *placer, size_t index) {
  struct engine *engine = placer->engine;
  struct frame *frame = &placer->trace->frames.items[index];
  const struct registers *registers = &frame->registers;
  uint64_t expected = frame[1].site->pc;
  struct step step;

  if (frame->placement == PLACED_BY_HOOK)
    return step_at(engine, frame->site, registers, frame->cfa, PLACED_BY_HOOK, &step)
               ? found(FOUND_SLOT, &step)
               : (struct placing){.finding = FOUND_NOTHING};

  bool placed =
      is_stopped_return(placer, index)
          ? step_at(engine, frame->site, registers, placer->trace->refused.slot + WORD_BYTES,
                    frame->site->has_rules ? PLACED_BY_RULES : PLACED_BY_SIZE, &step)
          : step_expecting(engine, frame->site, registers, expected, placer->after_damage, &step);
  if (!placed)
    return search(placer, index);
  struct site *hidden = step_hidden_caller(engine, frame->site, &step, frame[1].site);
  if (hidden)
    return (struct placing){FOUND_HIDDEN_CALL, step, .hidden = hidden};
  return step.found == expected ? found(FOUND_SLOT, &step) : judge_mismatch(placer, index, &step);
}

#include "coredump/source/generated.h"

#include "common/array.h"
#include "coredump/source/recovery/entrance.h"
#include "coredump/walk/unwind.h"

struct trial {
  struct engine *engine;
  const struct entries *entries;
  size_t next_entry;
  struct site *site;
  struct registers registers;
  bool has_gap;           // before the next frame
  bool sp_is_lower_bound; // as above a record that may lie anywhere in its frame
  bool reads_code;        // and so uses the frame pointer only where the code does not tell
};

// Whose frame record it is, in the order of growing doubt.
enum owner {
  OWNER_FRAME,
  OWNER_GENERATED, // perhaps a caller in generated code, which would be missing
  OWNER_COMPILED,  // perhaps a caller in compiled code
};

static bool is_undescribed(struct site *site) {
  return !site->has_rules && !site_is_restorer(site) &&
         (site_is_generated(site) || site_lacks_cfi(site));
}

// Whether the function with this return address would keep its frame record where the step has
// found one, and its callee would leave the frame pointer there. `slot` is 0 for a link register.
static bool may_own_record(struct site *site, uint64_t slot, const struct step *step) {
  const struct code_facts *facts = site_facts(site);
  uint64_t pushed = site_arch(site)->pushed_by_call;
  if (!facts->keeps_frame_pointer && !site_is_based_on(site, REGISTER_FP))
    return false;
  if (pushed && facts->frame_size && slot + pushed + facts->frame_size != step->cfa)
    return false;
  struct site *callee = site_callee(site);
  return (entrance_may_be_at(site) || (callee && !site_facts(callee)->keeps_frame_pointer)) &&
         callers_link_quickly(sites_get(site->owner, step->found, false), site) != LINK_NONE;
}

// An interpreter may push a return address that follows no call, so in generated code any counts.
static enum owner judge_word(struct engine *engine, uint64_t word, uint64_t slot,
                             const struct step *step) {
  if (!modules_hold_code(&engine->modules, word - 1) ||
      target_region(engine->target, word) == target_region(engine->target, step->slot))
    return OWNER_FRAME;
  struct site *site = sites_get(&engine->sites, word, false);
  if (site_is_generated(site))
    return OWNER_GENERATED;
  if (!sites_could_return_to(&engine->sites, word))
    return OWNER_FRAME;
  if (is_undescribed(site) && !site_is_described(site))
    return OWNER_GENERATED;
  return may_own_record(site, slot, step) ? OWNER_COMPILED : OWNER_FRAME;
}

static enum owner find_owner(const struct trial *trial, const struct step *step) {
  struct engine *engine = trial->engine;
  enum owner owner = OWNER_FRAME;
  uint64_t word;
  if (trial->site->exact && !engine->target->arch->pushed_by_call &&
      target_read_pending_return(engine->target, &trial->registers, &word) &&
      (word = target_strip_signature(engine->target, word)) != step->found)
    owner = judge_word(engine, word, 0, step);
  for (uint64_t slot = align_down(trial->registers.value[REGISTER_SP], WORD_BYTES);
       slot < step->frame_pointer_slot && owner != OWNER_COMPILED; slot += WORD_BYTES) {
    if (!engine_spend(engine) || !target_read_return_address(engine->target, slot, &word))
      return OWNER_COMPILED;
    enum owner judged = judge_word(engine, word, slot, step);
    owner = judged > owner ? judged : owner;
  }
  return owner;
}

// A function with CFI enters generated code by a call, and a copy of its record would give it a
// frame of the wrong size.
static bool may_return_to(struct engine *engine, const struct step *step) {
  if (!modules_hold_code(&engine->modules, step->found - 1))
    return false;
  struct site *caller = unwind_return_site(engine, step->found);
  if (site_is_generated(caller))
    return step_returns_to_generated(engine, step);
  if (!sites_could_return_to(&engine->sites, step->found))
    return false;
  if (caller->exact || !site_is_described(caller))
    return true;
  struct step ruled;
  uint64_t size = site_facts(caller)->frame_size;
  return entrance_may_be_at(caller) &&
         (!size || !step_by_description(engine, caller, &step->caller, &ruled) ||
          ruled.cfa == step->cfa + size);
}

// Whether the step has come to a slot that a software stack has an entry for. If the step is sure,
// the slot may be overwritten.
static bool meets_entry(struct trial *trial, const struct step *step, bool is_sure) {
  const struct shadow *shadow = &trial->entries->trace->shadow;
  while (trial->next_entry < shadow->count && shadow->entries[trial->next_entry].slot < step->slot)
    trial->next_entry++;
  if (trial->next_entry == shadow->count)
    return false;
  const struct shadow_entry *entry = &shadow->entries[trial->next_entry];
  return entry->slot == step->slot && (is_sure || entry->return_address == step->found);
}

static bool find_crossing(struct trial *trial, struct crossing *crossing) {
  struct engine *engine = trial->engine;
  struct step *step = &crossing->step, by_code;
  bool has_record =
      step_by_record(engine, trial->site, &trial->registers, step) && may_return_to(engine, step);
  bool lacks_base = trial->sp_is_lower_bound && site_facts(trial->site)->layout.base == REGISTER_SP;
  trial->sp_is_lower_bound = false;
  bool has_epilogue = !lacks_base &&
                      step_by_generated_code(engine, trial->site, &trial->registers, &by_code) &&
                      may_return_to(engine, &by_code);
  if (has_epilogue && trial->reads_code) {
    if (!has_record || by_code.slot != step->slot)
      crossing->source = SHSTK_SOURCE_CODE;
    *step = by_code;
    return true;
  }
  if (!has_record || (has_epilogue && step->slot < by_code.slot))
    return false; // a record among the frame's own locals is a stale one
  enum owner owner = find_owner(trial, step);
  bool is_entrance = !step_returns_to_generated(engine, step);
  trial->sp_is_lower_bound = !engine->target->arch->pushed_by_call && !is_entrance;
  crossing->has_gap |= owner != OWNER_FRAME;
  crossing->yields_to_scan =
      (owner == OWNER_COMPILED && is_entrance) || meets_entry(trial, step, false);
  return true;
}

static bool add_crossing(struct trial *trial, struct crossings *crossings, struct step *step) {
  struct crossing crossing = {trial->site->pc, trial->registers.value[REGISTER_SP],
                              .source = SHSTK_SOURCE_FRAME_POINTER, .has_gap = trial->has_gap};
  if (!is_undescribed(trial->site) || !find_crossing(trial, &crossing))
    return false;
  *step = crossing.step;
  trial->has_gap = false;
  bool added = ARRAY_PUSH(crossings->items, crossings->count, crossing);
  trial->engine->out_of_memory |= !added;
  return added;
}

static bool returns_soundly(const struct trial *trial, const struct step *step) {
  struct engine *engine = trial->engine;
  return step->cfa + trial->site->exact > trial->registers.value[REGISTER_SP] &&
         sites_could_return_to(&engine->sites, step->found) &&
         callers_link_quickly(unwind_return_site(engine, step->found), trial->site) != LINK_NONE;
}

static bool reaches_end(struct trial start, bool reads_code, struct crossings *crossings) {
  struct trial *trial = &start;
  struct engine *engine = trial->engine;
  trial->reads_code = reads_code;
  crossings->count = crossings->next = 0;
  while (engine_spend(engine)) {
    if (site_is_restorer(trial->site)) {
      if (!step_over_signal(engine, &trial->registers, &trial->registers))
        return false;
      trial->site = sites_get(&engine->sites, trial->registers.value[REGISTER_PC], true);
      continue;
    }
    if (site_is_outermost(trial->site))
      return true;
    struct step *step = &(struct step){0};
    bool stepped = crossings->count && unwind_step(engine, trial->site, &trial->registers, step);
    if (stepped && meets_entry(trial, step, site_facts(trial->site)->instrumented))
      return true;
    if (!stepped || !returns_soundly(trial, step)) {
      trial->has_gap |= stepped && step_returns_to_generated(engine, step);
      if (!(stepped && trial->has_gap) && !add_crossing(trial, crossings, step))
        return false;
    }
    trial->site = unwind_return_site(engine, step->found);
    trial->registers = step->caller;
  }
  return false;
}

// Where generated code has jumped to the last frame's function, that returns to an address which
// follows no call. Such an address is not shown, but the walk may go on from it.
static bool find_start(struct engine *engine, const struct trace *trace, struct trial *trial) {
  const struct frame *frame = trace_last_frame(trace);
  struct step step;
  trial->site = frame->site;
  trial->registers = frame_registers(frame);
  if (!frame_knows(frame, REGISTER_SP) || frame->is_restorer)
    return false;
  if (is_undescribed(frame->site))
    return true;
  if (!unwind_step(engine, frame->site, &trial->registers, &step) ||
      !step_returns_to_generated(engine, &step))
    return false;
  trial->site = sites_get(&engine->sites, step.found, false);
  trial->registers = step.caller;
  trial->has_gap = true;
  return true;
}

bool generated_ends_trace(struct engine *engine, const struct trace *trace) {
  struct trial trial;
  find_start(engine, trace, &trial);
  return site_is_generated(trial.site) && is_undescribed(trial.site);
}

bool generated_add_caller(struct crossings *crossings, const struct entries *entries) {
  struct engine *engine = entries->engine;
  struct trial trial = {.engine = engine, .entries = entries, .next_entry = entries->next};
  if (!find_start(engine, entries->trace, &trial))
    return false;
  uint64_t sp = trial.registers.value[REGISTER_SP];
  while (crossings->next < crossings->count && crossings->items[crossings->next].sp < sp)
    crossings->next++;
  if (crossings->next == crossings->count || crossings->items[crossings->next].sp != sp ||
      crossings->items[crossings->next].pc != trial.site->pc) {
    if (!reaches_end(trial, true, crossings) && !reaches_end(trial, false, crossings))
      crossings->count = 0;
    if (!crossings->count)
      return false;
  }
  const struct crossing *crossing = &crossings->items[crossings->next++];
  const struct step *step = &crossing->step;
  if (crossing->yields_to_scan)
    return false;
  if (!crossing->has_gap)
    frame_place(trace_last_frame(entries->trace), step->cfa, step->placement);
  struct frame *frame =
      unwind_add_caller(engine, entries->trace, step, step->found, crossing->source);
  if (frame)
    frame->gap_before = crossing->has_gap;
  return frame;
}

#include "coredump/trace/software.h"

#include "coredump/trace/unwind.h"
#include "symbolize/base/array.h"

enum {
  MAX_HOOK_DEPTH = 24,  // of the calls that a hook's slow path makes
  MAX_STALE_ABOVE = 64, // entries left on another stack, at a higher address
};

struct merge {
  struct engine *engine;
  struct trace *trace;
  struct unwinder unwinder;
  size_t next;      // the first entry not yet used or dropped
  size_t last_sure; // the last frame that did not come from unwinding
  bool past_newest; // an entry has been confirmed, so the rest are live
  bool after_damage;
};

static struct frame *last_frame(const struct merge *merge) {
  return &merge->trace->frames.items[merge->trace->frames.count - 1];
}

static bool is_hook(const struct site *site) {
  return module_hook_at(site->module, site->pc - !site->exact) != HOOK_NONE;
}

static void leave_hooks(struct engine *engine, struct frame *frame) {
  struct site *site = frame->site;
  struct step step = {.caller = frame->registers};
  for (int depth = 0; depth < MAX_HOOK_DEPTH; depth++) {
    struct registers registers = step.caller;
    if (!step_by_rules(engine, site, &registers, &step) || site->rules.signal_frame ||
        !modules_hold_code(&engine->modules, step.found))
      return;
    bool leaving = is_hook(site);
    site = sites_get(&engine->sites, step.found, false);
    if (leaving && !is_hook(site)) {
      frame->site = site;
      frame->in_hook = true;
      frame->registers = step.caller;
      return;
    }
  }
}

// The entry that has this slot. Only the newest can be stale, so only they may be passed over.
static const struct shadow_entry *find_entry(struct merge *merge, uint64_t slot) {
  const struct shadow *shadow = &merge->trace->shadow;
  size_t above = 0;
  for (size_t i = merge->next; i < shadow->count && engine_spend(merge->engine); i++) {
    if (shadow->entries[i].slot == slot)
      return &shadow->entries[i];
    above += shadow->entries[i].slot > slot;
    if (merge->past_newest || above > MAX_STALE_ABOVE)
      break;
  }
  return NULL;
}

static const struct shadow_entry *find_own_entry(struct merge *merge, const struct frame *frame) {
  const struct shadow_entry *entry = &merge->trace->shadow.entries[merge->next];
  struct step step;
  if (frame->source == SOURCE_REGISTERS && merge->trace->shadow.refused_slot)
    return entry; // the exit hook has said so, and the stack pointer may be wrong
  if (step_expecting(merge->engine, frame->site, &frame->registers, entry->return_address,
                     merge->after_damage, &step)) {
    // After a jump, an uninstrumented function can have the slot of an abandoned entry.
    const struct shadow_entry *owned = find_entry(merge, step.slot);
    if (owned && owned->return_address == step.found)
      return owned;
    bool plausible = sites_could_return_to(&merge->engine->sites, step.found);
    if (owned && (!plausible || site_facts(frame->site)->instrumented))
      return owned;
    if (site_is_based_on(frame->site, DWARF_RSP) || (plausible && step.slot <= entry->slot))
      return NULL;
  }
  // Its frame pointer is wrong or lost. In the middle of a call it must have an entry all the same,
  // unless the stack was full.
  bool has_entry = !frame->site->exact && !frame->in_hook &&
                   site_facts(frame->site)->instrumented &&
                   (merge->past_newest || !merge->trace->incomplete_reason[0]);
  return has_entry && entry->slot >= frame->registers.value[DWARF_RSP] ? entry : NULL;
}

static struct frame *use_entry(struct merge *merge, const struct shadow_entry *entry, bool gap) {
  struct frame *frame = last_frame(merge);
  struct step step = {0};
  uint64_t cfa = entry->slot + WORD_BYTES;
  if (!gap) {
    frame->cfa = cfa;
    frame->placement = PLACED_BY_HOOK;
    step_at(merge->engine, frame->site, &frame->registers, cfa, PLACED_BY_HOOK, &step);
  }
  register_set(&step.caller, DWARF_RSP, cfa);
  merge->after_damage = step.found != entry->return_address;
  merge->next = (size_t)(entry - merge->trace->shadow.entries) + 1;
  merge->past_newest = true;
  merge->last_sure = merge->trace->frames.count;
  merge->unwinder = (struct unwinder){0};
  frame =
      unwind_add_caller(merge->engine, merge->trace, &step, entry->return_address, SOURCE_SHADOW);
  if (frame)
    frame->gap_before = gap;
  return frame;
}

static void add_candidate(struct merge *merge, const struct shadow_entry *entry) {
  struct frames *candidates = &merge->trace->candidates;
  struct frame *frame = ARRAY_APPEND(candidates->items, candidates->count);
  if (frame)
    *frame = (struct frame){.site = unwind_return_site(merge->engine, entry->return_address),
                            .source = SOURCE_SHADOW};
  else
    merge->engine->out_of_memory = true;
  trace_set_incomplete(merge->trace,
                       "some entries of the software shadow stack cannot be placed on "
                       "the ordinary stack, so they may be stale");
}

static bool lies_below(const struct merge *merge, uint64_t slot, const struct frame *frame) {
  uint64_t stack_pointer = frame->registers.value[DWARF_RSP];
  const struct region *stack = target_region(merge->engine->target, stack_pointer);
  return stack && range_holds((struct range){stack->range.start, stack_pointer}, slot);
}

// The walk has broken off. Take it up again at the next entry that is surely live.
static const struct shadow_entry *find_anchor(struct merge *merge, bool reached_end) {
  const struct shadow *shadow = &merge->trace->shadow;
  for (; merge->next < shadow->count; merge->next++) {
    const struct shadow_entry *entry = &shadow->entries[merge->next];
    uint64_t found;
    if (merge->past_newest)
      return entry;
    if (lies_below(merge, entry->slot, &merge->trace->frames.items[merge->last_sure]))
      continue;
    if (!reached_end && target_read_word(merge->engine->target, entry->slot, &found) &&
        found == entry->return_address)
      return entry;
    add_candidate(merge, entry);
  }
  return NULL;
}

static bool bridge_gap(struct merge *merge, bool reached_end) {
  struct trace *trace = merge->trace;
  const struct shadow_entry *entry = find_anchor(merge, reached_end);
  if (!entry)
    return false;
  while (trace->frames.count - 1 > merge->last_sure &&
         lies_below(merge, entry->slot, last_frame(merge)))
    trace_drop_frames(merge->engine, trace, trace->frames.count - 1); // the walk had gone astray
  struct site *site = last_frame(merge)->site;
  struct site *caller = sites_get(&merge->engine->sites, entry->return_address, false);
  bool owns_it = site_facts(site)->instrumented && site_calls(caller, site) == ANSWER_YES;
  return use_entry(merge, entry, !owns_it) != NULL;
}

// With the exit hook's check off, a wrong return goes ahead and its entry stays. The function that
// made it has left no trace, so it is a gap.
static bool has_just_returned_wrongly(const struct merge *merge, const struct frame *frame) {
  const struct shadow_entry *entry = &merge->trace->shadow.entries[merge->next];
  uint64_t found;
  return frame->site->exact && entry->slot + WORD_BYTES == frame->registers.value[DWARF_RSP] &&
         target_read_word(merge->engine->target, entry->slot, &found) && found == frame->site->pc &&
         !sites_could_return_to(&merge->engine->sites, found);
}

static bool add_caller(struct merge *merge) {
  struct frame *frame = last_frame(merge);
  if (frame->source == SOURCE_REGISTERS || frame->source == SOURCE_SIGNAL_CONTEXT)
    leave_hooks(merge->engine, frame);
  bool can_own = merge->next < merge->trace->shadow.count && !frame->is_restorer;
  if (can_own && has_just_returned_wrongly(merge, frame)) {
    frame = use_entry(merge, &merge->trace->shadow.entries[merge->next], false);
    if (frame)
      frame->gap_before = true;
    return frame != NULL;
  }
  const struct shadow_entry *entry = can_own ? find_own_entry(merge, frame) : NULL;
  if (entry)
    return use_entry(merge, entry, false) != NULL;
  enum unwind_result result = unwind_once(&merge->unwinder, merge->engine, merge->trace);
  merge->after_damage = false;
  if (result == UNWOUND || result == UNWIND_LIMIT)
    return result == UNWOUND;
  if (bridge_gap(merge, result == UNWIND_OUTERMOST))
    return true;
  merge->trace->outer_frames_lost = result != UNWIND_OUTERMOST;
  return false;
}

void software_add_frames(struct engine *engine, struct trace *trace) {
  struct merge merge = {.engine = engine, .trace = trace};
  while (add_caller(&merge))
    continue;
}

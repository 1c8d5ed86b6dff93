#include "coredump/source/software.h"

#include "coredump/source/hooks.h"
#include "coredump/source/recovery/recover.h"
#include "coredump/source/scan.h"
#include "coredump/source/stale.h"
#include "coredump/source/unwind.h"

enum {
  MAX_STALE_ABOVE = 64, // entries left on another stack, at a higher address
};

struct merge {
  struct engine *engine;
  struct trace *trace;
  struct unwinder unwinder;
  size_t next;       // the first entry not yet used or dropped
  size_t last_sure;  // the last frame that did not come from unwinding
  bool past_newest;  // an entry has been confirmed
  bool after_damage; // in the last frame
  bool has_seen_damage;
};

static struct frame *last_frame(const struct merge *merge) {
  return &merge->trace->frames.items[merge->trace->frames.count - 1];
}

// The entry that has this slot. Those that it passes over are stale. Only the newest can be on
// another stack, for the next hook drops those.
static const struct shadow_entry *find_entry(struct merge *merge, uint64_t slot) {
  const struct shadow *shadow = &merge->trace->shadow;
  size_t above = 0;
  for (size_t i = merge->next; i < shadow->count; i++) {
    if (shadow->entries[i].slot == slot)
      return &shadow->entries[i];
    above += shadow->entries[i].slot > slot;
    if (above > (merge->past_newest ? 0 : MAX_STALE_ABOVE) || !engine_spend(merge->engine))
      break;
  }
  return NULL;
}

// The frame has an entry's slot, which holds something else. That is damage, unless the entry was
// left by an earlier call at the same depth.
static bool owns_wrong_slot(struct merge *merge, const struct frame *frame,
                            const struct shadow_entry *entry, uint64_t found) {
  struct sites *sites = &merge->engine->sites;
  bool plausible = sites_could_return_to(sites, found);
  if (!site_facts(frame->site)->instrumented) {
    // It may be the cold part of an instrumented function.
    bool has_no_hooks = frame->site->module && !frame->site->module->hook_count;
    return !plausible && !has_no_hooks &&
           site_calls(sites_get(sites, entry->return_address, false), frame->site) != ANSWER_NO;
  }
  if (!plausible)
    return true;
  if (hooks_await_entry(frame))
    return false;
  if (!merge->trace->shadow.is_reshuffled ||
      site_calls(sites_get(sites, found, false), frame->site) == ANSWER_NO)
    return true;
  trace_set_unknown(merge->trace,
                    (struct reason){.code = REASON_ENTRY_AMBIGUOUS, .site = frame->site});
  return false;
}

static enum passing find_passing(struct merge *merge, const struct shadow_entry *entry) {
  return stale_find_passing(merge->engine, merge->trace, merge->last_sure, entry->slot);
}

static const struct shadow_entry *find_own_entry(struct merge *merge, const struct frame *frame) {
  const struct shadow *shadow = &merge->trace->shadow;
  const struct shadow_entry *entry = &shadow->entries[merge->next];
  struct registers registers = frame_registers(frame);
  struct step step;
  if (frame->source == SHSTK_SOURCE_REGISTERS && shadow->refused_slot)
    return entry; // the exit hook has said so, and the stack pointer may be wrong
  if (step_expecting(merge->engine, frame->site, &registers, entry->return_address,
                     merge->after_damage, &step)) {
    const struct shadow_entry *owned = find_entry(merge, step.slot);
    if (owned && owned->return_address == step.found)
      return owned;
    if (owned && owns_wrong_slot(merge, frame, owned, step.found))
      return owned;
    bool plausible = sites_could_return_to(&merge->engine->sites, step.found);
    if (owned && plausible)
      return NULL;
    if (site_is_based_on(frame->site, REGISTER_SP) || (plausible && step.slot <= entry->slot))
      return NULL;
  }
  // Its frame pointer is wrong or lost. In the middle of a call it must have an entry all the same,
  // unless the stack was full.
  if (frame->site->exact || frame->in_hook || !site_facts(frame->site)->instrumented ||
      (!merge->past_newest && merge->trace->incomplete.code))
    return NULL;
  while (entry + 1 < shadow->entries + shadow->count && find_passing(merge, entry) == PASSED_SURELY)
    entry++;
  return entry->slot >= frame_sp(frame) ? entry : NULL;
}

static void add_candidate(struct merge *merge, const struct shadow_entry *entry) {
  struct site *site = unwind_return_site(merge->engine, entry->return_address);
  trace_add_candidate(merge->engine, merge->trace,
                      (struct frame){.site = site, .source = SHSTK_SOURCE_SHADOW});
  trace_set_incomplete(merge->trace, (struct reason){.code = REASON_ENTRIES_UNPLACED});
}

// The walk has gone past the entries before this one. After damage, it may have been led past live
// ones by a wrong frame pointer.
static void pass_over(struct merge *merge, const struct shadow_entry *used) {
  const struct shadow_entry *entry = &merge->trace->shadow.entries[merge->next];
  for (; entry < used && merge->has_seen_damage; entry++)
    if (find_passing(merge, entry) == PASSED_PERHAPS)
      add_candidate(merge, entry);
}

// How far below its function's stack pointer this return address was kept; 0 where unknown.
static uint64_t slot_depth_for(const struct merge *merge, uint64_t return_address) {
  return site_callee_slot_depth(sites_get(&merge->engine->sites, return_address, false));
}

static struct frame *use_entry(struct merge *merge, const struct shadow_entry *entry, bool gap) {
  struct frame *frame = last_frame(merge);
  struct step step = {0};
  uint64_t own_depth = gap ? 0 : site_slot_depth(merge->engine->target->arch, frame->site);
  uint64_t depth = own_depth ?: slot_depth_for(merge, entry->return_address);
  uint64_t cfa = entry->slot + depth;
  if (depth && !gap) {
    struct registers registers = frame_registers(frame);
    frame_place(frame, cfa, PLACED_BY_HOOK);
    step_at(merge->engine, frame->site, &registers, cfa, PLACED_BY_HOOK, &step);
  }
  if (depth)
    register_set(&step.caller, REGISTER_SP, cfa);
  merge->after_damage = step.found != entry->return_address;
  merge->has_seen_damage |= !stale_slot_is_intact(merge->engine, entry);
  merge->next = (size_t)(entry - merge->trace->shadow.entries) + 1;
  merge->past_newest = true;
  merge->last_sure = merge->trace->frames.count;
  merge->unwinder = (struct unwinder){0};
  frame = unwind_add_caller(merge->engine, merge->trace, &step, entry->return_address,
                            SHSTK_SOURCE_SHADOW);
  if (frame)
    frame->gap_before = gap;
  return frame;
}

// Drops the entries that the walk has shown to be stale, before it ended or broke off.
static void drop_passed(struct merge *merge, bool reached_end) {
  const struct shadow *shadow = &merge->trace->shadow;
  for (; merge->next < shadow->count; merge->next++) {
    const struct shadow_entry *entry = &shadow->entries[merge->next];
    enum passing passing = find_passing(merge, entry);
    if (passing == NOT_PASSED || (passing == PASSED_PERHAPS && !reached_end))
      return;
    if (passing == PASSED_PERHAPS && merge->has_seen_damage)
      add_candidate(merge, entry);
  }
}

// Whether frames survive all the way from an older entry down to this one's slot, with no place for
// it. If so, gives that entry's index.
static size_t find_older_anchor(struct merge *merge, struct chain chain) {
  const struct shadow *shadow = &merge->trace->shadow;
  struct registers survivor;
  bool is_covered =
      chain.end < shadow->count &&
      scan_gap(merge->engine, frame_sp(last_frame(merge)), &shadow->entries[chain.end],
               &survivor) &&
      survivor.value[REGISTER_SP] - slot_depth_for(merge, survivor.value[REGISTER_PC]) <=
          shadow->entries[chain.end - 1].slot;
  return is_covered ? chain.end : 0;
}

// The walk has broken off. Finds the next entry that is surely live. A slot that is not intact may
// have been overwritten, or merely used again, so it takes other signs of damage to call it live.
static const struct shadow_entry *find_anchor(struct merge *merge, enum unwind_result result) {
  const struct shadow *shadow = &merge->trace->shadow;
  bool reached_end = result == UNWIND_OUTERMOST;
  bool is_smashed = merge->has_seen_damage || !(reached_end || result == UNWIND_NO_RULES);
  struct chain chain = {0};
  for (drop_passed(merge, reached_end); merge->next < shadow->count; merge->next++) {
    if (merge->next >= chain.end) {
      chain = stale_follow_chain(merge->engine, shadow, merge->next);
      size_t older = chain.survives ? 0 : find_older_anchor(merge, chain);
      if (older) {
        merge->next = older - 1;
        continue;
      }
    }
    const struct shadow_entry *entry = &shadow->entries[merge->next];
    bool is_live = merge->past_newest ? chain.survives || is_smashed
                                      : !reached_end && stale_slot_is_intact(merge->engine, entry);
    if (is_live && merge->next >= chain.reused_until)
      return entry;
    add_candidate(merge, entry);
  }
  return NULL;
}

// `missing_bytes` is as recover_up_to gives it.
static bool note_gap(struct frame *frame, uint64_t missing_bytes) {
  if (frame) {
    frame->gap_before = missing_bytes != 0;
    frame->gap_bytes = missing_bytes == UINT64_MAX ? 0 : missing_bytes;
  }
  return frame != NULL;
}

static bool add_survivor(struct merge *merge, const struct registers *registers) {
  struct site *site = sites_get(&merge->engine->sites, registers->value[REGISTER_PC], false);
  uint64_t slot = registers->value[REGISTER_SP] - site_callee_slot_depth(site);
  uint64_t missing_bytes = recover_up_to(merge->engine, merge->trace, slot, site);
  merge->last_sure = merge->trace->frames.count;
  merge->unwinder = (struct unwinder){0};
  struct frame *frame = trace_add_frame(merge->engine, merge->trace, site, SHSTK_SOURCE_SCAN);
  if (frame)
    frame_set_registers(merge->engine, frame, registers);
  return note_gap(frame, missing_bytes);
}

static bool bridge_gap(struct merge *merge, enum unwind_result result) {
  struct engine *engine = merge->engine;
  struct trace *trace = merge->trace;
  const struct shadow_entry *entry = find_anchor(merge, result);
  if (!entry)
    return false;
  while (trace->frames.count - 1 > merge->last_sure &&
         stale_lies_below(engine, entry->slot, last_frame(merge)))
    trace_drop_frames(engine, trace, trace->frames.count - 1); // the walk had gone astray
  const struct frame *last = last_frame(merge);
  bool is_instrumented = site_facts(last->site)->instrumented;
  struct registers survivor;
  if (!is_instrumented && !last->is_restorer && scan_gap(engine, frame_sp(last), entry, &survivor))
    return add_survivor(merge, &survivor);
  struct site *caller = sites_get(&engine->sites, entry->return_address, false);
  bool owns_it = is_instrumented && site_calls(caller, last->site) == ANSWER_YES;
  uint64_t missing_bytes = owns_it ? 0 : recover_up_to(engine, trace, entry->slot, caller);
  return note_gap(use_entry(merge, entry, missing_bytes != 0), missing_bytes);
}

// Whether the walk ended at a word that should have been a return address. The first frame of a
// context was never called, so what lies beyond it means nothing.
static bool ends_in_damage(struct merge *merge, enum unwind_result result) {
  const struct site *site = last_frame(merge)->site;
  return (result == UNWIND_BAD_ADDRESS || result == UNWIND_BAD_CONTEXT) &&
         (site->exact || sites_could_return_to(&merge->engine->sites, site->pc));
}

// With the exit hook's check off, a wrong return goes ahead and its entry stays. The function that
// made it has left no trace, so it is a gap.
static bool has_just_returned_wrongly(const struct merge *merge, const struct frame *frame) {
  const struct shadow_entry *entry = &merge->trace->shadow.entries[merge->next];
  uint64_t found;
  return frame->site->exact &&
         target_read_return_address(merge->engine->target, entry->slot, &found) &&
         found == frame->site->pc &&
         entry->slot + slot_depth_for(merge, entry->return_address) == frame_sp(frame) &&
         !sites_could_return_to(&merge->engine->sites, found);
}

static bool add_caller(struct merge *merge) {
  struct frame *frame = last_frame(merge);
  if (frame->source == SHSTK_SOURCE_REGISTERS || frame->source == SHSTK_SOURCE_SIGNAL_CONTEXT)
    hooks_leave(merge->engine, frame);
  bool can_own = merge->next < merge->trace->shadow.count && !frame->is_restorer;
  if (can_own && has_just_returned_wrongly(merge, frame)) {
    frame = use_entry(merge, &merge->trace->shadow.entries[merge->next], false);
    if (frame)
      frame->gap_before = true;
    return frame != NULL;
  }
  const struct shadow_entry *entry = can_own ? find_own_entry(merge, frame) : NULL;
  if (entry) {
    pass_over(merge, entry);
    return use_entry(merge, entry, false) != NULL;
  }
  enum unwind_result result = unwind_once(&merge->unwinder, merge->engine, merge->trace);
  merge->after_damage = false;
  if (result == UNWOUND || result == UNWIND_LIMIT)
    return result == UNWOUND;
  if (bridge_gap(merge, result))
    return true;
  merge->trace->outer_frames_lost = result != UNWIND_OUTERMOST;
  if (result == UNWIND_UNREADABLE && merge->engine->target->truncated)
    trace_set_incomplete(merge->trace, (struct reason){.code = REASON_STACK_UNREADABLE});
  if (ends_in_damage(merge, result))
    trace_set_unknown(merge->trace, (struct reason){.code = REASON_NO_RETURN_ADDRESS,
                                                    .site = last_frame(merge)->site});
  return false;
}

void software_add_frames(struct engine *engine, struct trace *trace) {
  struct merge merge = {.engine = engine, .trace = trace};
  while (add_caller(&merge))
    continue;
  if (trace->budget.exhausted)
    trace_set_incomplete(trace, (struct reason){.code = REASON_MERGE_EXHAUSTED});
}

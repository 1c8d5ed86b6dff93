#include "coredump/source/entries.h"

#include "coredump/walk/hooks.h"
#include "coredump/walk/unwind.h"

enum {
  MAX_DEAD_ABOVE = 64, // entries left on another stack, at a higher address
};

// Whether the walk has gone past an entry's slot.
enum passing {
  NOT_PASSED,
  PASSED_SURELY,  // the slot is inside a frame that does not own it, so the entry is dead
  PASSED_PERHAPS, // likewise, but that frame may have been misplaced
};

bool entry_lies_below(struct engine *engine, const struct shadow_entry *entry,
                      const struct frame *frame) {
  const struct region *stack = target_region(engine->target, frame_sp(frame));
  return stack && range_holds((struct range){stack->range.start, frame_sp(frame)}, entry->slot);
}

bool entry_is_in_its_slot(struct engine *engine, const struct shadow_entry *entry) {
  uint64_t found;
  return target_read_return_address(engine->target, entry->slot, &found) &&
         found == entry->return_address;
}

// The part of the stack that a frame takes, as far as the walk or its CFI says.
static struct range extent(struct engine *engine, const struct frame *frame) {
  uint64_t bottom = frame_sp(frame), top = frame->cfa;
  if (!top && site_is_based_on(frame->site, REGISTER_SP))
    top = bottom + site_frame_size(frame->site);
  const struct region *stack = target_region(engine->target, bottom);
  return stack && range_holds(stack->range, top - 1) ? (struct range){bottom, top}
                                                     : (struct range){0};
}

static bool is_surely_placed(const struct frame *frame, bool has_caller, struct range range) {
  uint64_t size = site_facts(frame->site)->frame_size;
  if (has_caller && callers_link_is_direct(frame[1].site, frame->site))
    return true;
  if (size)
    return frame->site->has_rules && size == range_size(range);
  return site_is_based_on(frame->site, REGISTER_SP);
}

static enum passing find_passing(struct entries *entries, const struct shadow_entry *entry) {
  struct engine *engine = entries->engine;
  const struct frames *frames = &entries->trace->frames;
  for (size_t i = entries->last_sure; i < frames->count && engine_spend(engine); i++) {
    const struct frame *frame = &frames->items[i];
    struct range range = extent(engine, frame);
    bool has_caller = i + 1 < frames->count;
    if (!has_caller && !frame->site->exact && site_facts(frame->site)->instrumented &&
        entry->slot == range.end - site_slot_depth(engine->target->arch, frame->site))
      break; // the slot is this frame's own, which the walk could not read
    if (range_holds(range, entry->slot) && is_surely_placed(frame, has_caller, range))
      return PASSED_SURELY;
    if (range_holds(range, entry->slot) && has_caller)
      return PASSED_PERHAPS;
    if ((i == 0 || frame->source == SHSTK_SOURCE_SIGNAL_CONTEXT) &&
        entry_lies_below(engine, entry, frame))
      return PASSED_SURELY;
  }
  return NOT_PASSED;
}

// The entry that has this slot, or NULL. Any entries before it are dead. Only the newest entries
// can belong to another stack, because the next call of a hook drops those.
static const struct shadow_entry *find_entry(struct entries *entries, uint64_t slot) {
  const struct shadow *shadow = &entries->trace->shadow;
  size_t above = 0;
  for (size_t i = entries->next; i < shadow->count; i++) {
    if (shadow->entries[i].slot == slot)
      return &shadow->entries[i];
    above += shadow->entries[i].slot > slot;
    if (above > (entries->past_newest ? 0 : MAX_DEAD_ABOVE) || !engine_spend(entries->engine))
      break;
  }
  return NULL;
}

// The frame has an entry's slot, which holds something else. That is damage, unless the entry was
// left by an earlier call at the same depth.
static bool owns_wrong_slot(struct entries *entries, const struct frame *frame,
                            const struct shadow_entry *entry, uint64_t found) {
  struct sites *sites = &entries->engine->sites;
  bool plausible = sites_could_return_to(sites, found);
  if (!site_facts(frame->site)->instrumented)
    return !plausible && !entries->trace->shadow.is_reshuffled && site_may_own_entry(frame->site) &&
           !callers_link_is_impossible(sites_get(sites, entry->return_address, false), frame->site);
  if (hooks_await_entry(frame))
    return false;
  if (!plausible)
    return true;
  if (!entries->trace->shadow.is_reshuffled ||
      callers_link_is_impossible(sites_get(sites, found, false), frame->site))
    return true;
  trace_set_unknown(entries->trace,
                    (struct reason){.code = REASON_ENTRY_AMBIGUOUS, .site = frame->site});
  return false;
}

const struct shadow_entry *entries_find_own(struct entries *entries) {
  const struct frame *frame = trace_last_frame(entries->trace);
  const struct shadow *shadow = &entries->trace->shadow;
  const struct shadow_entry *entry = &shadow->entries[entries->next];
  struct registers registers = frame_registers(frame);
  struct step step;
  const struct region *stack = target_region(entries->engine->target, frame_sp(frame));
  struct range reach = {frame_sp(frame), stack ? stack->range.end : UINT64_MAX}; // of its slot
  if (frame->source == SHSTK_SOURCE_REGISTERS && shadow->refused_slot)
    return entry; // the exit hook has said so, and the stack pointer may be wrong
  if (step_expecting(entries->engine, frame->site, &registers, entry->return_address,
                     entries->after_damage, &step)) {
    const struct shadow_entry *owned = find_entry(entries, step.slot);
    if (owned && owned->return_address == step.found)
      return owned;
    if (owned && owns_wrong_slot(entries, frame, owned, step.found))
      return owned;
    bool plausible = sites_could_return_to(&entries->engine->sites, step.found);
    bool code_agrees = step.cfa == frame_sp(frame) + site_facts(frame->site)->frame_size;
    if (plausible && (owned || code_agrees))
      return NULL;
    if (site_is_based_on(frame->site, REGISTER_SP) || (plausible && step.slot <= entry->slot))
      return NULL;
    reach.end = plausible ? step.slot : reach.end;
  }
  // The frame's pointer is wrong or lost. But an instrumented function in the middle of a call must
  // have an entry, unless the software stack was full, or a switch between fibers has dropped it.
  if (shadow->is_reshuffled || frame->site->exact || frame->in_hook ||
      !site_facts(frame->site)->instrumented ||
      (!entries->past_newest && entries->trace->incomplete.code))
    return NULL;
  while (entry + 1 < shadow->entries + shadow->count &&
         find_passing(entries, entry) == PASSED_SURELY)
    entry++;
  struct site *caller = sites_get(&entries->engine->sites, entry->return_address, false);
  return range_holds(reach, entry->slot) && callers_link_quickly(caller, frame->site) != LINK_NONE
             ? entry
             : NULL;
}

static void add_candidate(struct entries *entries, const struct shadow_entry *entry) {
  struct site *site = unwind_return_site(entries->engine, entry->return_address);
  trace_add_candidate(entries->engine, entries->trace,
                      (struct frame){.site = site, .source = SHSTK_SOURCE_SHADOW});
  trace_set_incomplete(entries->trace, (struct reason){.code = REASON_ENTRIES_UNPLACED});
}

void entries_doubt(struct entries *entries, size_t end) {
  for (; entries->next < end; entries->next++)
    add_candidate(entries, &entries->trace->shadow.entries[entries->next]);
}

// After damage, a wrong frame pointer may have led the walk past live entries.
void entries_pass_over(struct entries *entries, const struct shadow_entry *owned) {
  const struct shadow_entry *entry = &entries->trace->shadow.entries[entries->next];
  for (; entry < owned && entries->has_seen_damage; entry++)
    if (find_passing(entries, entry) == PASSED_PERHAPS)
      add_candidate(entries, entry);
}

// How far below its function's stack pointer this return address was kept; 0 where unknown.
static uint64_t slot_depth_for(const struct entries *entries, uint64_t return_address) {
  return site_callee_slot_depth(sites_get(&entries->engine->sites, return_address, false));
}

struct frame *entries_use(struct entries *entries, const struct shadow_entry *entry, bool gap) {
  struct frame *frame = trace_last_frame(entries->trace);
  struct step step = {0};
  uint64_t own_depth = gap ? 0 : site_slot_depth(entries->engine->target->arch, frame->site);
  uint64_t depth = own_depth ?: slot_depth_for(entries, entry->return_address);
  uint64_t cfa = entry->slot + depth;
  if (depth && !gap) {
    struct registers registers = frame_registers(frame);
    frame_place(frame, cfa, PLACED_BY_HOOK);
    step_at(entries->engine, frame->site, &registers, cfa, PLACED_BY_HOOK, &step);
  }
  if (depth)
    register_set(&step.caller, REGISTER_SP, cfa);
  entries->after_damage = step.found != entry->return_address;
  entries->has_seen_damage |= !entry_is_in_its_slot(entries->engine, entry);
  entries->next = (size_t)(entry - entries->trace->shadow.entries) + 1;
  entries->past_newest = true;
  entries->last_sure = entries->trace->frames.count;
  frame = unwind_add_caller(entries->engine, entries->trace, &step, entry->return_address,
                            SHSTK_SOURCE_SHADOW);
  if (frame)
    frame->gap_before = gap;
  return frame;
}

void entries_drop_passed(struct entries *entries, bool reached_end) {
  const struct shadow *shadow = &entries->trace->shadow;
  for (; entries->next < shadow->count; entries->next++) {
    const struct shadow_entry *entry = &shadow->entries[entries->next];
    enum passing passing = find_passing(entries, entry);
    if (passing == NOT_PASSED || (passing == PASSED_PERHAPS && !reached_end))
      return;
    if (passing == PASSED_PERHAPS && entries->has_seen_damage)
      add_candidate(entries, entry);
  }
}

bool entries_show_wrong_return(const struct entries *entries) {
  const struct frame *frame = trace_last_frame(entries->trace);
  const struct shadow_entry *entry = &entries->trace->shadow.entries[entries->next];
  uint64_t found;
  return frame->site->exact &&
         target_read_return_address(entries->engine->target, entry->slot, &found) &&
         found == frame->site->pc && found != entry->return_address &&
         entry->slot + slot_depth_for(entries, entry->return_address) == frame_sp(frame) &&
         !sites_could_return_to(&entries->engine->sites, found);
}

#include "coredump/source/recovery/survivors.h"

#include "common/array.h"
#include "coredump/walk/overwrite.h"
#include "coredump/walk/unwind.h"

#include <stdlib.h>

enum {
  MAX_SEARCH_BYTES = 16 << 20,
  MAX_SURVIVORS = 2048,
  MAX_SAVED_REGISTERS = 6,
  MAX_SOUGHT_DEPTH = 2 << 10, // of a slot in the frame of a function that is not known
};

struct registers survivor_registers(const struct survivor *survivor) {
  struct registers registers = {0};
  register_set(&registers, REGISTER_PC, survivor->site->pc);
  register_set(&registers, REGISTER_SP, survivor->sp ?: survivor->slot + WORD_BYTES);
  if (survivor->frame_pointer)
    register_set(&registers, REGISTER_FP, survivor->frame_pointer);
  return registers;
}

static int compare_with_survivor(const void *key, const void *item) {
  uint64_t slot = *(const uint64_t *)key, own = ((const struct survivor *)item)->slot;
  return (slot > own) - (slot < own);
}

static struct survivor *anchor_of(const struct survivors *survivors) {
  struct survivor *last = survivors->count ? &survivors->items[survivors->count - 1] : NULL;
  return last && last->is_entry ? last : NULL;
}

// The anchor's slot may be overwritten, so a step to it takes the return address from the entry.
static bool step_to_anchor(struct engine *engine, const struct survivor *anchor, struct site *site,
                           const struct registers *registers, struct step *step) {
  if (!anchor || !step_expecting(engine, site, registers, anchor->site->pc, false, step) ||
      step->slot != anchor->slot)
    return false;
  step->found = anchor->site->pc;
  return true;
}

// One step of a walk. `slot` is 0 after a signal frame.
static bool step_out(struct engine *engine, const struct survivor *anchor, struct site **site,
                     struct registers *registers, uint64_t *slot, enum link *link) {
  *slot = 0;
  *link = LINK_POSSIBLE;
  if ((*site)->has_rules ? (*site)->rules.signal_frame
                         : site_lacks_cfi(*site) && (*site)->exact && site_is_restorer(*site)) {
    if (!step_over_signal(engine, registers, registers))
      return false;
    *site = sites_get(&engine->sites, registers->value[REGISTER_PC], true);
    return true;
  }
  struct step step;
  bool is_at_anchor = step_to_anchor(engine, anchor, *site, registers, &step);
  if (is_at_anchor ? !site_may_own_entry(*site) : !unwind_step(engine, *site, registers, &step))
    return false;
  *slot = step.slot;
  if (!is_at_anchor &&
      (step.cfa <= registers->value[REGISTER_SP] || (anchor && step.slot > anchor->slot) ||
       !sites_could_return_to(&engine->sites, step.found)))
    return false;
  struct site *caller = unwind_return_site(engine, step.found);
  *link = callers_link_quickly(caller, *site);
  *site = caller;
  *registers = step.caller;
  return *link != LINK_NONE;
}

// A frame of variable size is taken to end at the nearest survivor that calls its function. If that
// call is through a pointer, the frame's canary must confirm the place, or else a frame pointer
// that the frame's own callee has saved. Returns the frame pointer, or 0.
static uint64_t find_frame_pointer(struct engine *engine, const struct survivors *survivors,
                                   const struct survivor *survivor) {
  const uint64_t record_offset = offsetof(struct frame_record, return_address);
  uint64_t lowest = survivor->slot + site_facts(survivor->site)->fixed_size + 2 * record_offset;
  for (const struct survivor *outer = survivor + 1;
       outer < survivors->items + survivors->count && engine_spend(engine); outer++) {
    if (!outer->unwinds || outer->slot < lowest)
      continue;
    uint64_t record = outer->slot - record_offset, saved;
    uint64_t cfa = outer->slot + site_slot_depth(engine->target->arch, survivor->site);
    if (outer->sp && outer->sp != cfa)
      continue;
    enum link link = callers_link_quickly(outer->site, survivor->site);
    if (link == LINK_DIRECT ||
        (link != LINK_NONE &&
         frame_read_canary(engine->target, survivors->thread, site_facts(survivor->site), cfa)
                 .state == SLOT_INTACT))
      return record;
    for (uint64_t words = 1; link != LINK_NONE && words <= MAX_SAVED_REGISTERS; words++)
      if (target_read_word(engine->target, survivor->slot - words * WORD_BYTES, &saved) &&
          saved == record)
        return record;
  }
  return 0;
}

static bool has_slot_beyond_cut(const struct survivors *survivors, struct site *site, uint64_t sp) {
  uint64_t size = site_frame_size(site), depth = site_slot_depth(site_arch(site), site);
  return survivors->end_at_cut && sp + (size > depth ? size - depth : 0) >= survivors->searched.end;
}

// Whether the survivor unwinds to the anchor if its frame has this stack pointer, which may be 0
// for a frame with a frame pointer. The survivors above it have been tested, so the walk stops at
// one.
static bool unwinds_from(struct engine *engine, const struct survivors *survivors,
                         struct survivor *survivor, uint64_t sp) {
  struct site *site = survivor->site;
  survivor->sp = sp;
  survivor->cfa = 0;
  survivor->caller = NULL;
  struct registers registers = survivor_registers(survivor);
  const struct survivor *anchor = anchor_of(survivors);
  while (!site_is_outermost(site)) {
    if (has_slot_beyond_cut(survivors, site, sp))
      return true;
    uint64_t slot = 0;
    bool stepped =
        engine_spend(engine) && step_out(engine, anchor, &site, &registers, &slot, &survivor->link);
    survivor->finding.broke_at = slot;
    if (!stepped)
      return false;
    sp = registers.value[REGISTER_SP];
    survivor->cfa = survivor->cfa ?: sp;
    struct survivor *met = slot > survivor->slot
                               ? bsearch(&slot, survivors->items, survivors->count,
                                         sizeof *survivor, compare_with_survivor)
                               : NULL;
    if (met && (met->sp == sp || (met->unwinds && !met->sp))) {
      survivor->caller = met;
      return met->unwinds;
    }
  }
  return !anchor;
}

// The stack pointer that goes with the frame pointer which was saved beside the survivor; or 0.
static uint64_t sp_by_frame_record(struct engine *engine, const struct survivor *survivor) {
  const struct code_facts *facts = site_facts(survivor->site);
  uint64_t saved;
  if (!facts->frame_pointer_is_set ||
      !target_read_word(engine->target, survivor->slot - WORD_BYTES, &saved))
    return 0;
  uint64_t sp = saved + facts->frame_pointer_depth - facts->frame_size;
  return sp > survivor->slot && sp - survivor->slot < MAX_SEARCH_BYTES ? sp : 0;
}

// With a link register, the callee chose how far below the stack pointer the slot lies. Where
// neither a frame record nor the code tells, every depth is tried. Of those that unwind, exactly
// one must have the firmest link to its caller.
static bool unwinds_at_some_depth(struct engine *engine, const struct survivors *survivors,
                                  struct survivor *survivor, const struct call_site *call) {
  uint64_t slot = survivor->slot, sp = sp_by_frame_record(engine, survivor), found = 0;
  if (sp && call_may_have_slot_depth(call, sp - slot) &&
      unwinds_from(engine, survivors, survivor, sp))
    return true;
  enum link best = LINK_NONE;
  bool is_tied = false;
  for (sp = (slot | (FRAME_ALIGNMENT - 1)) + 1; sp <= slot + MAX_SOUGHT_DEPTH;
       sp += FRAME_ALIGNMENT) {
    if (!call_may_have_slot_depth(call, sp - slot) ||
        !unwinds_from(engine, survivors, survivor, sp))
      continue;
    enum link link = survivor->link;
    is_tied = link > best ? false : is_tied || link == best;
    found = link > best ? sp : found;
    best = link > best ? link : best;
  }
  return found && !is_tied && unwinds_from(engine, survivors, survivor, found);
}

static bool test_unwinding(struct engine *engine, const struct survivors *survivors,
                           struct survivor *survivor) {
  struct site *site = survivor->site;
  if (survivor->is_entry)
    return true;
  bool size_varies = site_is_described(site) && !site->exact &&
                     !site_counts_from(site, REGISTER_SP) && !site_facts(site)->frame_size;
  if (size_varies)
    survivor->frame_pointer = find_frame_pointer(engine, survivors, survivor);
  const struct call_site *call = engine->target->arch->pushed_by_call ? NULL : call_before(site);
  uint64_t depth = call_slot_depth(engine->target->arch, call);
  if (depth || size_varies || site_is_outermost(site))
    return unwinds_from(engine, survivors, survivor, depth ? survivor->slot + depth : 0);
  if (unwinds_at_some_depth(engine, survivors, survivor, call))
    return true;
  survivor->sp = survivor->finding.broke_at = 0;
  return false;
}

// The outermost frame never moves. So any chain that leads to it, even a stale one, shows which of
// the addresses in that function is the true one. The others are copies. False if there is no such
// chain.
static bool reject_false_outermost(struct survivors *survivors) {
  const struct survivor *reached = NULL;
  ARRAY_FOR_EACH (survivor, survivors->items, survivors->count) {
    if (!survivor->unwinds || !survivor->caller || !site_is_outermost(survivor->caller->site))
      continue;
    if (reached && reached != survivor->caller)
      return true;
    reached = survivor->caller;
  }
  ARRAY_FOR_EACH (survivor, survivors->items, reached ? survivors->count : 0)
    survivor->unwinds &=
        survivor == reached || !sites_share_function(survivor->site, reached->site);
  return reached;
}

// The true outermost frame may lie beyond the cut, so an address in that function is only a copy.
static void test_against_cut(struct engine *engine, struct survivors *survivors) {
  survivors->end_at_cut = true;
  for (size_t i = survivors->count; i--;) {
    struct survivor *survivor = &survivors->items[i];
    survivor->unwinds =
        !site_is_outermost(survivor->site) && test_unwinding(engine, survivors, survivor);
  }
}

struct known_call entry_call(struct engine *engine, const struct shadow_entry *entry) {
  struct site *site = unwind_return_site(engine, entry->return_address);
  uint64_t depth = call_slot_depth(engine->target->arch, call_before(site));
  return (struct known_call){site, entry->slot, depth ? entry->slot + depth : 0};
}

static bool add(struct engine *engine, struct survivors *survivors, struct survivor survivor) {
  bool added = ARRAY_PUSH(survivors->items, survivors->count, survivor);
  engine->out_of_memory |= !added;
  return added;
}

void survivors_explain(struct engine *engine, struct trace *trace,
                       const struct survivors *survivors, const struct survivor *chosen,
                       bool is_taken) {
  const struct survivor *next = survivors->items, *on_chain = chosen;
  for (uint64_t at = survivors->searched.start, word;
       at < survivors->searched.end && target_read_return_address(engine->target, at, &word);
       at += WORD_BYTES) {
    if (!modules_hold_code(&engine->modules, word))
      continue;
    struct scanned_word scanned = {
        at, sites_get(&engine->sites, word, true), {.outcome = SCAN_NO_CALL}};
    if (survivors->count && next < survivors->items + survivors->count && next->slot == at) {
      scanned = (struct scanned_word){at, next->site, next->finding};
      if (next++ == on_chain) {
        scanned.finding.outcome = !is_taken            ? SCAN_NO_DAMAGE
                                  : on_chain == chosen ? SCAN_TAKEN
                                                       : SCAN_ON_CHAIN;
        on_chain = on_chain->caller;
      }
    }
    engine->out_of_memory |= !ARRAY_PUSH(trace->scanned, trace->scanned_count, scanned);
  }
}

// A hook's return address often stays on in a frame's padding.
static bool may_survive(struct engine *engine, uint64_t word) {
  const struct module *module = modules_find(&engine->modules, word);
  return !(module && !module->segment_count) && sites_could_return_to(&engine->sites, word) &&
         !module_hook_at(module, sites_get(&engine->sites, word, false)->callee);
}

struct survivors survivors_find(struct engine *engine, uint64_t slot,
                                const struct shadow_entry *entry, const struct thread *thread) {
  struct survivors survivors = {.thread = thread};
  const struct region *stack = target_region(engine->target, slot);
  uint64_t end = entry ? entry->slot : stack ? stack->range.end : slot;
  struct range range = range_up_to(slot, MAX_SEARCH_BYTES, end);
  uint64_t at = range.start, word;
  for (; at < range.end && survivors.count < MAX_SURVIVORS; at += WORD_BYTES) {
    if (!engine_spend(engine) || !target_read_return_address(engine->target, at, &word))
      break;
    if (may_survive(engine, word) &&
        !add(engine, &survivors,
             (struct survivor){.slot = at, .site = unwind_return_site(engine, word)}))
      break;
  }
  survivors.searched = (struct range){slot, at};
  if (entry) {
    struct known_call call = entry_call(engine, entry);
    add(engine, &survivors, (struct survivor){call.slot, call.site, call.sp, .is_entry = true});
  }
  for (size_t i = survivors.count; i--;)
    survivors.items[i].unwinds = test_unwinding(engine, &survivors, &survivors.items[i]);
  bool may_be_cut = engine->target->is_minidump &&
                    (engine->target->lacks_layout ||
                     (at < range.end && !target_read_word(engine->target, at, &word)));
  if (!entry && !reject_false_outermost(&survivors) && may_be_cut)
    test_against_cut(engine, &survivors);
  return survivors;
}

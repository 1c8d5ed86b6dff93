#include "coredump/source/recovery/survivors.h"

#include "coredump/source/unwind.h"
#include "symbolize/base/array.h"

#include <stdlib.h>

enum {
  MAX_SEARCH_BYTES = 16 << 20,
  MAX_SURVIVORS = 2048,
  MAX_SAVED_REGISTERS = 6,
};

struct registers survivor_registers(const struct survivor *survivor) {
  struct registers registers = {0};
  register_set(&registers, REGISTER_PC, survivor->site->pc);
  register_set(&registers, REGISTER_SP, survivor->slot + site_callee_slot_depth(survivor->site));
  if (survivor->frame_pointer)
    register_set(&registers, REGISTER_FP, survivor->frame_pointer);
  return registers;
}

enum answer survivor_has_canary(struct engine *engine, const struct survivor *survivor,
                                uint64_t own_slot, uint64_t canary) {
  int64_t offset = canary ? site_facts(survivor->site)->canary : 0;
  uint64_t cfa = own_slot + engine->target->arch->pushed_by_call, word;
  if (!offset || !target_read_word(engine->target, cfa + (uint64_t)offset, &word))
    return ANSWER_UNKNOWN;
  return word == canary ? ANSWER_YES : ANSWER_NO;
}

static int compare_with_survivor(const void *key, const void *item) {
  uint64_t slot = *(const uint64_t *)key, own = ((const struct survivor *)item)->slot;
  return (slot > own) - (slot < own);
}

// One step of a walk. `slot` is 0 after a signal frame.
static bool step_out(struct engine *engine, struct site **site, struct registers *registers,
                     uint64_t *slot, enum link *link) {
  *slot = 0;
  *link = LINK_POSSIBLE;
  if ((*site)->has_rules && (*site)->rules.signal_frame) {
    if (!step_over_signal(engine, registers, registers))
      return false;
    *site = sites_get(&engine->sites, registers->value[REGISTER_PC], true);
    return true;
  }
  struct step step;
  if (!unwind_step(engine, *site, registers, &step) || step.cfa <= registers->value[REGISTER_SP] ||
      !sites_could_return_to(&engine->sites, step.found))
    return false;
  struct site *caller = unwind_return_site(engine, step.found);
  *link = callers_link_quickly(&engine->routines, caller, *site);
  *site = caller;
  *slot = step.slot;
  *registers = step.caller;
  return *link != LINK_NONE;
}

// A frame of no constant size ends at the nearest call of its function. If a pointer led there, the
// frame's canary must confirm it, or a frame pointer that its own callee has saved.
static uint64_t find_frame_pointer(struct engine *engine, const struct survivors *survivors,
                                   const struct survivor *survivor) {
  const uint64_t record_offset = offsetof(struct frame_record, return_address);
  uint64_t lowest = survivor->slot + site_facts(survivor->site)->fixed_size + 2 * record_offset;
  for (const struct survivor *outer = survivor + 1;
       outer < survivors->items + survivors->count && engine_spend(engine); outer++) {
    if (outer->is_proven != ANSWER_YES || outer->slot < lowest)
      continue;
    uint64_t record = outer->slot - record_offset, saved;
    enum link link = callers_link_quickly(&engine->routines, outer->site, survivor->site);
    if (link == LINK_DIRECT ||
        (link != LINK_NONE &&
         survivor_has_canary(engine, survivor, outer->slot, survivors->canary) == ANSWER_YES))
      return record;
    for (uint64_t words = 1; link != LINK_NONE && words <= MAX_SAVED_REGISTERS; words++)
      if (target_read_word(engine->target, survivor->slot - words * WORD_BYTES, &saved) &&
          saved == record)
        return record;
  }
  return 0;
}

// Those above it have been settled. The walk goes on until it comes to one of them.
static enum answer prove(struct engine *engine, const struct survivors *survivors,
                         struct survivor *survivor) {
  struct site *site = survivor->site;
  if (site->has_rules && !site->exact && !site_is_based_on(site, REGISTER_SP) &&
      !site_facts(site)->frame_size)
    survivor->frame_pointer = find_frame_pointer(engine, survivors, survivor);
  struct registers registers = survivor_registers(survivor);
  while (!site_is_outermost(site)) {
    uint64_t slot;
    if (!engine_spend(engine) || !step_out(engine, &site, &registers, &slot, &survivor->link))
      return ANSWER_NO;
    survivor->caller = slot > survivor->slot ? bsearch(&slot, survivors->items, survivors->count,
                                                       sizeof *survivor, compare_with_survivor)
                                             : NULL;
    if (survivor->caller)
      return survivor->caller->is_proven;
  }
  return ANSWER_YES;
}

struct survivors survivors_find(struct engine *engine, uint64_t slot, uint64_t canary) {
  struct survivors survivors = {.canary = canary};
  const struct region *stack = target_region(engine->target, slot);
  struct range range = range_up_to(slot, MAX_SEARCH_BYTES, stack ? stack->range.end : slot);
  for (uint64_t at = range.start, word; at < range.end && survivors.count < MAX_SURVIVORS;
       at += WORD_BYTES) {
    if (!engine_spend(engine) || !target_read_return_address(engine->target, at, &word))
      break;
    const struct module *module = modules_find(&engine->modules, word);
    if ((module && !module->segment_count) || !sites_could_return_to(&engine->sites, word))
      continue;
    struct survivor *added = ARRAY_APPEND(survivors.items, survivors.count);
    engine->out_of_memory |= !added;
    if (!added)
      break;
    *added = (struct survivor){at, unwind_return_site(engine, word), .caller = NULL};
  }
  for (size_t i = survivors.count; i--;)
    survivors.items[i].is_proven = prove(engine, &survivors, &survivors.items[i]);
  return survivors;
}

#include "coredump/source/recovery/survivors.h"

#include "coredump/source/unwind.h"
#include "symbolize/base/array.h"

#include <stdlib.h>

enum {
  MAX_SEARCH_BYTES = 16 << 20,
  MAX_SURVIVORS = 2048,
};

struct registers survivor_registers(struct engine *engine, uint64_t slot, struct site *site) {
  struct registers registers = {0};
  uint64_t saved;
  register_set(&registers, REGISTER_PC, site->pc);
  register_set(&registers, REGISTER_SP, slot + site_callee_slot_depth(site));
  // A frame of no constant size can be placed only if its callee left a frame record.
  if (!site_is_based_on(site, REGISTER_SP) && !site_facts(site)->frame_size &&
      target_read_word(engine->target, slot - offsetof(struct frame_record, return_address), &saved))
    register_set(&registers, REGISTER_FP, saved);
  return registers;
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

// Walks out from a survivor, and settles those that it passes through as well.
static void prove(struct engine *engine, const struct survivors *survivors, struct survivor *first) {
  struct site *site = first->site;
  struct registers registers = survivor_registers(engine, first->slot, site);
  struct survivor *last = first;
  enum answer answer = ANSWER_UNKNOWN;
  while (answer == ANSWER_UNKNOWN) {
    uint64_t slot;
    enum link link;
    if (site_is_outermost(site)) {
      answer = ANSWER_YES;
    } else if (!engine_spend(engine) || !step_out(engine, &site, &registers, &slot, &link)) {
      answer = ANSWER_NO;
    } else if (slot > last->slot) {
      struct survivor *next = bsearch(&slot, survivors->items, survivors->count, sizeof *next,
                                      compare_with_survivor);
      if (!next)
        continue;
      last->link = link;
      last = last->caller = next;
      answer = next->is_proven;
    }
  }
  for (struct survivor *each = first; each && !each->is_proven; each = each->caller)
    each->is_proven = answer;
}

struct survivors survivors_find(struct engine *engine, uint64_t slot) {
  struct survivors survivors = {0};
  const struct region *stack = target_region(engine->target, slot);
  struct range range = range_up_to(slot, MAX_SEARCH_BYTES, stack ? stack->range.end : slot);
  for (uint64_t at = range.start, word; at < range.end && survivors.count < MAX_SURVIVORS;
       at += WORD_BYTES) {
    if (!engine_spend(engine) || !target_read_return_address(engine->target, at, &word))
      break;
    if (!sites_could_return_to(&engine->sites, word))
      continue;
    struct survivor *added = ARRAY_APPEND(survivors.items, survivors.count);
    engine->out_of_memory |= !added;
    if (!added)
      break;
    *added = (struct survivor){at, unwind_return_site(engine, word), .caller = NULL};
  }
  ARRAY_FOR_EACH (survivor, survivors.items, survivors.count)
    if (!survivor->is_proven)
      prove(engine, &survivors, survivor);
  return survivors;
}

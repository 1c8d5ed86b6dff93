#include "coredump/source/scan.h"

#include "symbolize/base/array.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
  MAX_SCAN_BYTES = 4 << 20
};

// A word that could be a live return address.
struct survivor {
  uint64_t address;
  struct site *site;
  uint64_t next_slot; // where its function's own return address would then be
};

struct survivors {
  struct survivor *items;
  size_t count;
};

static struct registers registers_of(struct engine *engine, const struct survivor *survivor) {
  struct registers registers = {0};
  uint64_t saved;
  register_set(&registers, REGISTER_PC, survivor->site->pc);
  register_set(&registers, REGISTER_SP, survivor->address + site_callee_slot_depth(survivor->site));
  // A frame of no constant size can be placed only if its callee left a frame record.
  if (!site_is_based_on(survivor->site, REGISTER_SP) && !site_facts(survivor->site)->frame_size &&
      target_read_word(engine->target,
                       survivor->address - offsetof(struct frame_record, return_address), &saved))
    register_set(&registers, REGISTER_FP, saved);
  return registers;
}

// False if the range cannot be searched. Beyond a signal frame a function is making no call, so the
// return addresses that seem to be its own are all stale.
static bool collect(struct engine *engine, struct range range, struct survivors *survivors) {
  for (uint64_t address = range.start, word; address < range.end; address += WORD_BYTES) {
    if (!engine_spend(engine) || !target_read_return_address(engine->target, address, &word))
      return false;
    if (!sites_could_return_to(&engine->sites, word))
      continue;
    if (code_is_signal_trampoline(&engine->modules, word))
      return false;
    struct survivor survivor = {address, sites_get(&engine->sites, word, false), 0};
    struct registers registers = registers_of(engine, &survivor);
    struct step step;
    // The entry hook's return address often stays on in the frame's padding.
    if (!survivor.site->has_rules || !site_callee_slot_depth(survivor.site) ||
        module_hook_at(survivor.site->module, survivor.site->callee) ||
        !step_expecting(engine, survivor.site, &registers, 0, false, &step) || step.slot <= address)
      continue;
    survivor.next_slot = step.slot;
    struct survivor *added = ARRAY_APPEND(survivors->items, survivors->count);
    engine->out_of_memory |= !added;
    if (!added)
      return false;
    *added = survivor;
  }
  return true;
}

// The one survivor whose function returns through this slot. The owner of an entry is known to be
// instrumented, and that stands in for a direct call. The frames inside it are known not to be.
static const struct survivor *find_callee(struct engine *engine, const struct survivors *survivors,
                                          uint64_t slot, struct site *caller, bool owns_entry) {
  const struct survivor *best = NULL;
  size_t direct = 0, indirect = 0;
  ARRAY_FOR_EACH (survivor, survivors->items, survivors->count) {
    if (!engine_spend(engine))
      return NULL;
    if (survivor->next_slot != slot || site_facts(survivor->site)->instrumented != owns_entry)
      continue;
    enum answer calls = site_calls(caller, survivor->site);
    direct += calls == ANSWER_YES;
    indirect += calls == ANSWER_UNKNOWN && owns_entry;
    if (calls == ANSWER_YES || (calls == ANSWER_UNKNOWN && !direct))
      best = survivor;
  }
  return (direct ?: indirect) == 1 ? best : NULL;
}

bool scan_gap(struct engine *engine, uint64_t floor, const struct shadow_entry *entry,
              struct registers *registers) {
  const struct region *stack = target_region(engine->target, floor);
  if (!stack || !range_holds(stack->range, entry->slot) || entry->slot <= floor ||
      (floor | entry->slot) % WORD_BYTES)
    return false;
  struct range range = {entry->slot - MIN(entry->slot - floor, MAX_SCAN_BYTES), entry->slot};
  struct survivors survivors = {0};
  const struct survivor *innermost = NULL, *next = NULL;
  if (collect(engine, range, &survivors))
    next = find_callee(engine, &survivors, entry->slot,
                       sites_get(&engine->sites, entry->return_address, false), true);
  for (; next; next = find_callee(engine, &survivors, next->address, next->site, false))
    innermost = next;
  if (innermost)
    *registers = registers_of(engine, innermost);
  free(survivors.items);
  return innermost != NULL;
}

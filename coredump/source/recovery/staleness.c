#include "coredump/source/recovery/staleness.h"

#include "common/array.h"
#include "coredump/source/recovery/chances.h"

enum {
  MAX_LINKS = 24,
  SAVED_REGISTER_BYTES = 48, // at the top of a frame, which a later call would have written
};

// The loader's lazy binder leaves a large stale frame, just where the function that it has bound
// puts its own.
static bool is_lazy_binder(struct site *site) {
  const struct graph_function *function = function_of(site);
  return function && function->may_be_stub &&
         site_is_based_on(site, site_arch(site)->abi.base_pointer);
}

static bool has_sound_links(const struct survivor *survivor) {
  for (int i = 0; survivor->caller && i < MAX_LINKS; survivor = survivor->caller, i++)
    if (survivor->link != LINK_DIRECT && !survivor->site->exact &&
        (is_lazy_binder(survivor->site) ||
         callers_link(survivor->caller->site, survivor->site) < LINK_POSSIBLE))
      return false;
  return true;
}

bool survivor_may_be_live(struct engine *engine, struct survivor *survivor, const struct gap *gap) {
  struct slot canary = {0};
  if (survivor->unwinds && survivor->caller)
    canary =
        frame_read_canary(engine->target, gap->thread, site_facts(survivor->site), survivor->cfa);
  if (!survivor->unwinds)
    survivor->finding.outcome = SCAN_NO_UNWIND;
  else if (canary.state == SLOT_DAMAGED)
    survivor->finding = (struct scan_finding){SCAN_NO_CANARY, .broke_at = canary.address};
  else
    survivor->finding.outcome = has_sound_links(survivor) ? SCAN_DOUBTFUL : SCAN_NO_LINK;
  return survivor->finding.outcome == SCAN_DOUBTFUL;
}

// Whether the pointer that the survivor's caller called still leads to the survivor's function, by
// the registers that this function has saved. It may have changed since, so this is no proof.
static bool pointer_agrees(struct engine *engine, const struct survivor *survivor) {
  struct site *caller = survivor->caller->site;
  struct graph_function *owner = function_of(caller);
  struct registers registers = survivor_registers(survivor);
  struct step step;
  if (!owner || caller->exact || !unwind_step(engine, survivor->site, &registers, &step) ||
      step.slot != survivor->caller->slot)
    return false;
  uint64_t address = code_guess_callee(
      &engine->modules, (struct range){owner->range.start, caller->pc}, &step.caller);
  struct graph_function *target = address ? function_at(&engine->sites, address) : NULL;
  return target && target->range.start == address &&
         function_list_holds(function_jump_closure(target), function_of(survivor->site)) &&
         !target->closure_is_open;
}

double survivor_stale_chance(struct engine *engine, const struct survivor *survivor,
                             const struct gap *gap) {
  if (!survivor->caller)
    return STALE_AFTER_POINTER;
  if (gap->is_open && survivor->caller->is_entry)
    return STALE_BESIDE_ENTRY;
  bool is_direct = survivor->link == LINK_DIRECT;
  double chance = is_direct ? STALE_AFTER_DIRECT_CALL : STALE_AFTER_POINTER;
  if (survivor->frame_pointer) // a frame of variable size unwinds wherever it lies
    chance = STALE_BY_DEFAULT;
  else if (survivor->cfa - WORD_BYTES - survivor->slot <= SAVED_REGISTER_BYTES)
    chance *= IF_FRAME_IS_SMALL;
  return !is_direct && pointer_agrees(engine, survivor) ? chance * IF_POINTER_AGREES : chance;
}

static bool saves_register_at(const struct site *site, uint64_t cfa, uint64_t address) {
  struct sym_caller caller = site_saved_registers(site, site->exact ? 0 : cfa);
  ARRAY_FOR_EACH (slot, caller.saved_at, MAX_REGISTERS)
    if (*slot == address)
      return true;
  return false;
}

// Some paths through a function save fewer registers, so this asks at its first call and its last.
bool survivor_is_under_callee(const struct survivor *survivor, const struct call_site *call,
                              uint64_t sp) {
  struct graph_function *callee = call ? call->callee : NULL;
  if (!callee || function_jump_closure(callee)->count > 1 || callee->closure_is_open ||
      !callee->call_count)
    return false;
  const struct call_site *first = callee->calls, *last = first + callee->call_count - 1;
  return saves_register_at(sites_get(callee->sites, first->return_address, false), sp,
                           survivor->slot) &&
         saves_register_at(sites_get(callee->sites, last->return_address, false), sp,
                           survivor->slot);
}

bool survivor_is_under_chain(const struct survivor *survivor, const struct survivor *live) {
  if (survivor->slot < live->sp)
    return survivor_is_under_callee(survivor, call_before(live->site), live->sp);
  while (live->caller && live->cfa <= survivor->slot)
    live = live->caller;
  return saves_register_at(live->site, live->cfa, survivor->slot);
}

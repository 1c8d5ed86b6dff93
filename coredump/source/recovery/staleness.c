#include "coredump/source/recovery/staleness.h"

#include "common/array.h"
#include "coredump/walk/unwind.h"

enum {
  MAX_LINKS = 24,
  SAVED_REGISTER_BYTES = 48, // at the top of a frame, which a later call would have written
};

// Rough chances, and factors for them, from the benchmark's programs. A frame of variable size
// unwinds wherever it lies.
static const double left_by_direct_call = 0.0125, left_by_pointer_call = 0.05, left_by_detour = 0.3,
                    left_in_variable_frame = 0.3;
// Where nothing is known to be overwritten, the function that owns an entry has the return address
// of its own call on the stack. So another that fits that entry is seldom the only one.
static const double left_beside_entry = 0.001;
static const double if_among_saved_registers = 0.1, if_pointer_agrees = 0.02,
                    if_pointer_may_agree = 0.2, if_pointer_differs = 10;

// The loader's code for that leaves a large frame behind, just where the function that it has bound
// puts its own.
static bool binds_stubs(struct engine *engine, struct site *site) {
  const struct graph_function *function = function_of(site);
  return function && function->may_be_stub &&
         site_is_based_on(site, engine->target->arch->abi.base_pointer);
}

bool survivor_may_be_live(struct engine *engine, const struct survivor *survivor,
                          const struct thread *thread) {
  if (!survivor->is_proven ||
      (survivor->caller &&
       frame_read_canary(engine->target, thread, site_facts(survivor->site), survivor->cfa).state ==
           SLOT_DAMAGED))
    return false;
  for (int i = 0; survivor->caller && i < MAX_LINKS; survivor = survivor->caller, i++)
    if (survivor->link != LINK_DIRECT && !survivor->site->exact &&
        (binds_stubs(engine, survivor->site) ||
         callers_link(survivor->caller->site, survivor->site) < LINK_POSSIBLE))
      return false;
  return true;
}

// Where the pointer that its caller called leads now, by the registers that its function has saved;
// or NULL.
static struct graph_function *find_pointer_target(struct engine *engine,
                                                  const struct survivor *survivor) {
  struct site *caller = survivor->caller->site;
  struct graph_function *owner = function_of(caller);
  struct registers registers = survivor_registers(survivor);
  struct step step;
  if (!owner || caller->exact || !unwind_step(engine, survivor->site, &registers, &step) ||
      step.slot != survivor->caller->slot)
    return NULL;
  uint64_t address = code_guess_callee(
      &engine->modules, (struct range){owner->range.start, caller->pc}, &step.caller);
  struct graph_function *target = address ? function_at(&engine->sites, address) : NULL;
  return target && target->range.start == address ? target : NULL;
}

// The pointer may have changed since the call, so it is a sign and no proof.
static double weigh_pointer(struct engine *engine, const struct survivor *survivor) {
  struct graph_function *target = find_pointer_target(engine, survivor);
  if (!target)
    return 1;
  const struct function_list *closure = function_jump_closure(target);
  bool agrees = function_list_holds(closure, function_of(survivor->site));
  if (target->closure_is_open) // it may have jumped on to anything
    return agrees ? if_pointer_may_agree : 1;
  return agrees ? if_pointer_agrees : if_pointer_differs;
}

double survivor_chance_of_being_left(struct engine *engine, const struct survivor *survivor,
                                     const struct gap *gap) {
  if (!survivor->caller)
    return left_by_pointer_call;
  if (gap->is_open && survivor->caller->is_entry)
    return left_beside_entry;
  uint64_t size = survivor->cfa - WORD_BYTES - survivor->slot;
  double chance = survivor->link == LINK_DIRECT     ? left_by_direct_call
                  : survivor->link == LINK_UNLIKELY ? left_by_detour
                                                    : left_by_pointer_call;
  // A path through a large frame of variable size counts as rare. But this frame is known to have
  // been large, so only its growth into the overwrite should count.
  uint64_t growth = survivor->slot - gap->end;
  if (survivor->frame_pointer)
    chance =
        left_in_variable_frame * share_of_frames_from(growth) / share_of_frames_from(size + growth);
  else if (size <= SAVED_REGISTER_BYTES)
    chance *= if_among_saved_registers;
  return survivor->link == LINK_DIRECT ? chance : chance * weigh_pointer(engine, survivor);
}

bool survivor_is_in_current_record(struct engine *engine, const struct survivor *survivor,
                                   const struct gap *gap) {
  uint64_t saved;
  return survivor->slot == gap->frame_pointer + offsetof(struct frame_record, return_address) &&
         site_facts(survivor->site)->keeps_frame_pointer &&
         target_read_word(engine->target, gap->frame_pointer, &saved) &&
         saved == survivor->cfa - site_facts(survivor->site)->frame_pointer_depth;
}

static bool saves_register_at(const struct site *site, uint64_t cfa, uint64_t address) {
  struct sym_caller caller = site_saved_registers(site, site->exact ? 0 : cfa);
  ARRAY_FOR_EACH (slot, caller.saved_at, MAX_REGISTERS)
    if (*slot == address)
      return true;
  return false;
}

// Some paths through a function may save fewer, so this asks at its first call and at its last.
bool survivor_is_under_callee(struct engine *engine, const struct survivor *survivor,
                              const struct call_site *call, uint64_t sp) {
  struct graph_function *callee = call ? call->callee : NULL;
  if (!callee || function_jump_closure(callee)->count > 1 || callee->closure_is_open ||
      !callee->call_count)
    return false;
  const struct call_site *first = callee->calls, *last = first + callee->call_count - 1;
  return saves_register_at(sites_get(&engine->sites, first->return_address, false), sp,
                           survivor->slot) &&
         saves_register_at(sites_get(&engine->sites, last->return_address, false), sp,
                           survivor->slot);
}

bool survivor_is_under_chain(struct engine *engine, const struct survivor *survivor,
                             const struct survivor *live) {
  if (survivor->slot < live->sp)
    return survivor_is_under_callee(engine, survivor, call_before(live->site), live->sp);
  while (live->caller && live->cfa <= survivor->slot)
    live = live->caller;
  return saves_register_at(live->site, live->cfa, survivor->slot);
}

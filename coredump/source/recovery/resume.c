#include "coredump/source/recovery/resume.h"

#include "common/array.h"
#include "coredump/source/recovery/chances.h"
#include "coredump/walk/overwrite.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
  MAX_HYPOTHESES = 24,
  MAX_LINKS = 24, // of a chain, that are tested against the index of callers
};

// The lowest survivors that may be live. Each stands for the hypothesis that it is the innermost
// live one.
struct hypotheses {
  struct survivor *items[MAX_HYPOTHESES];
  size_t count;
  double total; // of their weights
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

// Applies the tests that need no weights, and records the first that fails.
static bool may_be_live(struct engine *engine, struct survivor *survivor, const struct gap *gap) {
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

// A factor for where the pointer that the survivor's caller called leads now, by the registers that
// the survivor's function has saved. The pointer may have changed since, so this is no proof.
static double weigh_pointer(struct engine *engine, const struct survivor *survivor) {
  struct site *caller = survivor->caller->site;
  struct graph_function *owner = function_of(caller);
  struct registers registers = survivor_registers(survivor);
  struct step step;
  if (!owner || caller->exact || !unwind_step(engine, survivor->site, &registers, &step) ||
      step.slot != survivor->caller->slot)
    return 1;
  uint64_t address = CODE_ASK(&engine->modules, guess_callee,
                              (struct range){owner->range.start, caller->pc}, &step.caller);
  struct graph_function *target = address ? function_at(&engine->sites, address) : NULL;
  if (!target || target->range.start != address)
    return 1;
  bool agrees = function_list_holds(function_jump_closure(target), function_of(survivor->site));
  return target->closure_is_open ? 1 : agrees ? IF_POINTER_AGREES : IF_POINTER_DIFFERS;
}

// The chance that an ended call would leave this survivor, if its caller is live and is now making
// another call.
static double stale_chance(struct engine *engine, const struct survivor *survivor,
                           const struct gap *gap) {
  if (!survivor->caller)
    return STALE_AFTER_POINTER;
  if (gap->is_open && survivor->caller->is_entry)
    return STALE_BESIDE_ENTRY;
  bool is_direct = survivor->link == LINK_DIRECT;
  double chance = is_direct                         ? STALE_AFTER_DIRECT_CALL
                  : survivor->link == LINK_UNLIKELY ? STALE_AFTER_DETOUR
                                                    : STALE_AFTER_POINTER;
  if (survivor->frame_pointer) // a frame of variable size unwinds wherever it lies
    chance = STALE_BY_DEFAULT;
  else if (survivor->cfa - WORD_BYTES - survivor->slot <= SMALL_FRAME_BYTES)
    chance *= IF_FRAME_IS_SMALL;
  return is_direct ? chance : chance * weigh_pointer(engine, survivor);
}

static bool saves_register_at(struct site *site, uint64_t cfa, uint64_t address) {
  struct sym_caller caller = site_saved_registers(site, site->exact ? 0 : cfa);
  ARRAY_FOR_EACH (slot, caller.saved_at, MAX_REGISTERS)
    if (*slot == address)
      return true;
  return false;
}

// Whether the function that this call leads to would have saved a register over the survivor. `sp`
// is the stack pointer at the call.
// Some paths through a function save fewer registers, so this asks at its first call and its last.
static bool is_under_callee(const struct survivor *survivor, const struct call_site *call,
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

// The same for any frame that is live if `live` is.
static bool is_under_chain(const struct survivor *survivor, const struct survivor *live) {
  if (survivor->slot < live->sp)
    return is_under_callee(survivor, call_before(live->site), live->sp);
  while (live->caller && live->cfa <= survivor->slot)
    live = live->caller;
  return saves_register_at(live->site, live->cfa, survivor->slot);
}

static bool leads_to(const struct survivor *inner, const struct survivor *outer) {
  while (inner && inner->slot < outer->slot)
    inner = inner->caller;
  return inner == outer;
}

// The chance that `stale` would be there though stale, if `live` is the innermost live survivor.
// Only a stale frame that happens to end at a live caller is a coincidence.
static double chance_of_stale(const struct survivor *stale, const struct survivor *live) {
  if (is_under_chain(stale, live))
    return STALE_UNDER_REGISTER;
  const struct survivor *caller = stale->caller;
  if (!caller || !leads_to(live, caller))
    return STALE_BY_DEFAULT;
  while (live != caller && live->caller != caller)
    live = live->caller;
  bool is_from_live_function = live != caller && sites_share_function(live->site, stale->site);
  return is_from_live_function ? STALE_BY_DEFAULT : stale->stale_chance;
}

// The chance that all the survivors off this one's chain are stale. With `in_other_call`, the
// survivor's function is live but is making another call, whose frames are not known.
static double chance_of_the_rest(const struct hypotheses *all, const struct survivor *survivor,
                                 bool in_other_call) {
  double chance = 1;
  ARRAY_FOR_EACH (other, all->items, all->count)
    if (!leads_to(survivor, *other))
      chance *= in_other_call && (*other)->slot < survivor->sp ? STALE_BY_DEFAULT
                                                               : chance_of_stale(*other, survivor);
  return chance;
}

// With a link register, each callee keeps the return address at a depth of its own. So the
// survivor's function may be live just there, but in a call whose slot lay deeper and is lost.
static double weigh_other_calls(struct paths *paths, const struct survivor *survivor) {
  struct call_site *own = call_before(survivor->site);
  if (!own || !survivor->caller || site_arch(survivor->site)->pushed_by_call)
    return 0;
  double total = 0;
  ARRAY_FOR_EACH (call, own->owner->calls, own->owner->call_count) {
    bool is_next = call > own && call - own <= NEXT_CALLS;
    size_t choices = MIN(own->owner->call_count, is_next ? NEXT_CALLS : SIZE_MAX);
    if (!is_under_callee(survivor, call, survivor->sp))
      total += paths_weigh_lost_call(paths, survivor->cfa, call) / (double)choices;
  }
  return STALE_IN_LIVE_FUNCTION * total;
}

// Weighs each hypothesis. False if no path of calls fits any of them.
static bool weigh(struct hypotheses *all, struct paths *paths, const struct gap *gap) {
  bool fits = false;
  ARRAY_FOR_EACH (each, all->items, all->count) {
    struct survivor *survivor = *each;
    struct scan_finding *finding = &survivor->finding;
    finding->path_chance = paths_weigh(paths, survivor_call(survivor));
    fits |= finding->path_chance > 0;
    finding->path_chance += PATH_IS_UNSEEN * share_of_frames_from(survivor->slot - gap->end);
    finding->rest_chance = chance_of_the_rest(all, survivor, false);
    survivor->weight = finding->path_chance * finding->rest_chance;
    double others = weigh_other_calls(paths, survivor);
    survivor->other_calls_weight =
        others > 0 ? others * chance_of_the_rest(all, survivor, true) : 0;
    all->total += survivor->weight + survivor->other_calls_weight;
  }
  return fits;
}

// Where a stack is cut short, all its survivors may be stale, among the locals of one large frame.
// Ended calls leave whole chains, so the length of a chain is no evidence against that.
static double weigh_large_frame(const struct hypotheses *all, uint64_t size) {
  double rest = 0;
  ARRAY_FOR_EACH (each, all->items, all->count)
    rest = MAX(rest, (*each)->finding.rest_chance);
  return PATH_TO_LARGE_FRAME * share_of_frames_from(size) * rest;
}

// The weight of the hypotheses under which a survivor's function is live.
static double weight_of_live(const struct hypotheses *all, const struct survivor *survivor) {
  double weight = 0;
  ARRAY_FOR_EACH (inner, all->items, all->count)
    if (leads_to(*inner, survivor))
      weight += (*inner)->weight + (*inner)->other_calls_weight;
  return weight;
}

// How many low bytes of a return address an overwrite that has come right up to it may have
// changed. More would hardly leave one that unwinds.
static unsigned count_doubtful_bytes(struct engine *engine, const struct survivor *survivor,
                                     const struct gap *gap) {
  uint64_t below;
  if (gap->end < survivor->slot || survivor->site->exact ||
      !target_read_word(engine->target, survivor->slot - WORD_BYTES, &below))
    return 0;
  if (!below)
    return (survivor->site->pc & UINT8_MAX) == 0;
  return overwrite_shows_in(engine, survivor->slot - WORD_BYTES) ? 2 : 0;
}

// Whether the survivor's function may be making this call, and not the one that the survivor
// follows. Either the overwrite has changed the address, or the call was made from a larger frame:
// the survivor may then be a leftover, in the padding of pushed arguments or in room from alloca.
static bool may_be_other_call(struct engine *engine, struct paths *paths, const struct gap *gap,
                              const struct survivor *survivor, struct call_site *call,
                              bool may_be_stale) {
  struct call_site *own = call_before(survivor->site);
  uint64_t own_size = call_frame_size(own);
  uint64_t size = call_frame_size(call);
  unsigned bytes = count_doubtful_bytes(engine, survivor, gap);
  struct site *site = sites_get(&engine->sites, call->return_address, false);
  if (size == own_size && (call->return_address ^ own->return_address) >> 8 * bytes == 0 &&
      paths_weigh(paths, (struct known_call){site, survivor->slot, survivor->sp}) > 0)
    return true;
  return (may_be_stale || !size || size > own_size) && survivor->caller &&
         paths_weigh_lost_call(paths, survivor->cfa, call) > 0;
}

// Whether this other call of the survivor's function has left its return address too, in a slot
// that fits the same frame. That takes a link register, and the weights are too rough to choose
// between the two calls.
static bool call_survives_too(struct engine *engine, const struct survivors *survivors,
                              const struct survivor *survivor, const struct call_site *call) {
  if (engine->target->arch->pushed_by_call)
    return false;
  ARRAY_FOR_EACH (other, survivors->items, survivors->count)
    if (other->site->pc == call->return_address && other->slot < survivor->sp &&
        (other->unwinds ? other->sp == survivor->sp
                        : call_may_have_slot_depth(call, survivor->sp - other->slot)))
      return true;
  return false;
}

// The survivor's site, with the other calls of its function that may be the true one.
static struct site *allow_for_other_calls(struct engine *engine, struct paths *paths,
                                          const struct gap *gap, const struct survivors *survivors,
                                          const struct survivor *survivor, bool may_be_stale) {
  struct call_site *own = survivor->is_entry ? NULL : call_before(survivor->site);
  AUTO_FREE uint64_t *pcs = own ? calloc(own->owner->call_count, sizeof *pcs) : NULL;
  if (!pcs)
    return survivor->site;
  size_t count = 0;
  pcs[count++] = own->return_address;
  ARRAY_FOR_EACH (call, own->owner->calls, own->owner->call_count)
    if (call != own && !call->is_of_hook &&
        (call_survives_too(engine, survivors, survivor, call) ||
         may_be_other_call(engine, paths, gap, survivor, call, may_be_stale)))
      pcs[count++] = call->return_address;
  return sites_get_one_of(&engine->sites, pcs, count);
}

struct resumption resume_choose(struct engine *engine, struct survivors *survivors,
                                struct gap *gap) {
  struct hypotheses all = {0};
  struct resumption resumption = {0};
  ARRAY_FOR_EACH (survivor, survivors->items, survivors->count) {
    resumption.has_anchor = survivor->is_entry;
    if (all.count == MAX_HYPOTHESES)
      survivor->finding.outcome = survivor->unwinds ? SCAN_UNWEIGHED : SCAN_NO_UNWIND;
    else if (may_be_live(engine, survivor, gap))
      all.items[all.count++] = survivor;
  }
  const struct region *stack = target_region(engine->target, gap->slot);
  uint64_t limit = all.count ? all.items[0]->slot : stack ? stack->range.end : gap->cfa;
  gap->end = gap->is_open ? limit : overwrite_find_end(engine, gap->slot, limit);
  struct paths *paths = all.count ? paths_open(engine, *gap) : NULL;
  if (!paths)
    return resumption;
  for (size_t i = 0; i < all.count; i++)
    all.items[i]->stale_chance = stale_chance(engine, all.items[i], gap);
  resumption.fits = weigh(&all, paths, gap);
  if (survivors->end_at_cut) {
    all.total +=
        weigh_large_frame(&all, survivors->searched.end - MIN(gap->end, survivors->searched.end));
    resumption.fits = false; // nothing beyond the gap confirms that it is one
  }
  double enough =
      (1 - (engine->target->is_minidump ? DOUBT_IN_MINIDUMP : DOUBT_ALLOWED)) * all.total;
  for (size_t i = 0; i < all.count; i++) {
    struct survivor *survivor = all.items[i];
    double live = survivor->finding.live_weight = weight_of_live(&all, survivor);
    survivor->finding.total_weight = all.total;
    if (resumption.first || live < enough)
      continue;
    resumption.first = survivor;
    resumption.site = allow_for_other_calls(engine, paths, gap, survivors, survivor,
                                            live - survivor->other_calls_weight < enough);
    resumption.paths =
        survivor->weight >= enough && !resumption.site->other_pc_count ? paths : NULL;
  }
  if (!resumption.paths)
    paths_close(paths);
  return resumption;
}

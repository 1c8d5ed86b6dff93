#include "coredump/source/recovery/resume.h"

#include "common/array.h"
#include "coredump/source/recovery/chances.h"
#include "coredump/source/recovery/staleness.h"
#include "coredump/walk/overwrite.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
  MAX_HYPOTHESES = 24,
};

// The lowest survivors that may be live. Each stands for the hypothesis that it is the innermost
// live one.
struct hypotheses {
  struct survivor *items[MAX_HYPOTHESES];
  size_t count;
  double total; // of their weights
};

static bool leads_to(const struct survivor *inner, const struct survivor *outer) {
  while (inner && inner->slot < outer->slot)
    inner = inner->caller;
  return inner == outer;
}

// The chance that `stale` would be there though stale, if `live` is the innermost live survivor.
// Only a stale frame that happens to end at a live caller is a coincidence.
static double chance_of_stale(const struct survivor *stale, const struct survivor *live) {
  if (survivor_is_under_chain(stale, live))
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
    if (!survivor_is_under_callee(survivor, call, survivor->sp))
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
  uint64_t beneath;
  if (gap->end < survivor->slot || survivor->site->exact ||
      !target_read_word(engine->target, survivor->slot - WORD_BYTES, &beneath))
    return 0;
  if (!beneath)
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
    else if (survivor_may_be_live(engine, survivor, gap))
      all.items[all.count++] = survivor;
  }
  const struct region *stack = target_region(engine->target, gap->slot);
  uint64_t limit = all.count ? all.items[0]->slot : stack ? stack->range.end : gap->cfa;
  gap->end = gap->is_open ? limit : overwrite_find_end(engine, gap->slot, limit);
  struct paths *paths = all.count ? paths_open(engine, *gap) : NULL;
  if (!paths)
    return resumption;
  for (size_t i = 0; i < all.count; i++)
    all.items[i]->stale_chance = survivor_stale_chance(engine, all.items[i], gap);
  resumption.fits = weigh(&all, paths, gap);
  double enough = (1 - DOUBT_ALLOWED) * all.total;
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

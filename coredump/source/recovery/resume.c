#include "coredump/source/recovery/resume.h"

#include "common/array.h"
#include "coredump/source/recovery/overwrite.h"
#include "coredump/source/recovery/staleness.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
  MAX_RIVALS = 24,
  NEXT_CALLS = 4, // that follow a call in the code, and are the likeliest to follow it in time
};

// Rough chances: of a stale survivor whose caller is stale too, or whose function is still running;
// and that the true path is one that the search cannot see.
static const double left_readily = 0.3, path_is_unseen = 1e-12;

// That an earlier call has left its address in the frame of its function's present callee; and that
// a saved register is one that unwinds.
static const double left_by_earlier_call = 0.25, left_in_saved_register = 0.0005;

// That the frame pointer leads to a stale survivor.
static const double left_in_current_record = 0.0001;

// A survivor is shown only if the suppositions under which it is stale weigh less than this share.
static const double doubt_allowed = 0.005;

// The supposition that a survivor is the innermost live one.
struct rival {
  const struct survivor *survivor;
  double chance_of_being_left;
  bool is_in_current_record;
  double weight;
  double weight_of_other_calls; // and that only its function is live: see weigh_other_calls
};

struct rivals {
  struct rival items[MAX_RIVALS];
  size_t count;
  double total;
};

static bool leads_to(const struct survivor *inner, const struct survivor *outer) {
  while (inner && inner->slot < outer->slot)
    inner = inner->caller;
  return inner == outer;
}

// The chance of a rival's being there though stale, if `survivor` is the innermost live one.
static double chance_of_stale(const struct rival *stale, const struct survivor *survivor) {
  const struct survivor *caller = stale->survivor->caller;
  if (!caller || !leads_to(survivor, caller))
    return left_readily;
  while (survivor != caller && survivor->caller != caller)
    survivor = survivor->caller;
  bool is_from_live_call =
      survivor != caller && sites_share_function(survivor->site, stale->survivor->site);
  return is_from_live_call ? left_readily : stale->chance_of_being_left;
}

// If that survivor is the innermost live one, all those that are not its callers are stale. With
// `is_stale`, so is the survivor itself, though its function is live.
static double chance_of_the_rest(struct engine *engine, const struct rivals *rivals,
                                 const struct survivor *survivor, bool is_stale) {
  double chance = 1;
  ARRAY_FOR_EACH (rival, rivals->items, rivals->count) {
    if (leads_to(survivor, rival->survivor))
      continue;
    if (rival->is_in_current_record)
      chance *= left_in_current_record;
    else if (is_stale && rival->survivor->slot < survivor->sp)
      chance *= left_readily;
    else if (survivor_is_under_chain(engine, rival->survivor, survivor))
      chance *= left_in_saved_register;
    else
      chance *= chance_of_stale(rival, survivor);
  }
  return chance;
}

// With a link register, each callee keeps the return address at a depth of its own. So the
// survivor's function may be live just there, but in a call whose slot lay deeper and is lost.
static double weigh_other_calls(struct engine *engine, struct paths *paths,
                                const struct survivor *survivor) {
  struct call_site *own = call_before(survivor->site);
  if (!own || !survivor->caller || engine->target->arch->pushed_by_call)
    return 0;
  double total = 0;
  ARRAY_FOR_EACH (call, own->owner->calls, own->owner->call_count) {
    bool is_next = call > own && call - own <= NEXT_CALLS;
    size_t earlier = MIN(own->owner->call_count, is_next ? NEXT_CALLS : SIZE_MAX);
    if (!survivor_is_under_callee(engine, survivor, call, survivor->sp))
      total += paths_weigh_lost_call(paths, survivor->cfa, call) / (double)earlier;
  }
  return left_by_earlier_call * total;
}

// Returns whether any path fits.
static bool weigh(struct engine *engine, struct rivals *rivals, struct paths *paths,
                  const struct gap *gap) {
  bool fits = false;
  for (size_t i = 0; i < rivals->count; i++) {
    const struct survivor *survivor = rivals->items[i].survivor;
    double weight = paths_weigh(paths, survivor_call(survivor));
    fits |= weight > 0;
    weight += path_is_unseen * share_of_frames_from(survivor->slot - gap->end);
    rivals->items[i].weight = weight * chance_of_the_rest(engine, rivals, survivor, false);
    double others = weigh_other_calls(engine, paths, survivor);
    rivals->items[i].weight_of_other_calls =
        others > 0 ? others * chance_of_the_rest(engine, rivals, survivor, true) : 0;
    rivals->total += rivals->items[i].weight + rivals->items[i].weight_of_other_calls;
  }
  return fits;
}

// The weight of the suppositions under which a survivor's function is live.
static double weight_of_live(const struct rivals *rivals, const struct survivor *survivor) {
  double weight = 0;
  ARRAY_FOR_EACH (rival, rivals->items, rivals->count)
    if (leads_to(rival->survivor, survivor))
      weight += rival->weight + rival->weight_of_other_calls;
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

// Whether that call has left its address too, where it fits the same frame. With a link register
// each callee has a slot of its own, and the weights are too rough a ground to choose between two.
static bool has_twin_at(struct engine *engine, const struct survivors *survivors,
                        const struct survivor *survivor, const struct call_site *call) {
  if (engine->target->arch->pushed_by_call)
    return false;
  ARRAY_FOR_EACH (other, survivors->items, survivors->count)
    if (other->site->pc == call->return_address && other->slot < survivor->sp &&
        (other->is_proven ? other->sp == survivor->sp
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
        (has_twin_at(engine, survivors, survivor, call) ||
         may_be_other_call(engine, paths, gap, survivor, call, may_be_stale)))
      pcs[count++] = call->return_address;
  return sites_get_one_of(&engine->sites, pcs, count);
}

struct resumption resume_choose(struct engine *engine, const struct survivors *survivors,
                                struct gap *gap) {
  struct rivals rivals = {0};
  ARRAY_FOR_EACH (survivor, survivors->items, survivors->count)
    if (rivals.count < MAX_RIVALS && survivor_may_be_live(engine, survivor, gap->thread))
      rivals.items[rivals.count++].survivor = survivor;
  struct resumption resumption = {.has_anchor = survivors->count &&
                                                survivors->items[survivors->count - 1].is_entry};
  const struct region *stack = target_region(engine->target, gap->slot);
  uint64_t limit = rivals.count ? rivals.items[0].survivor->slot
                   : stack      ? stack->range.end
                                : gap->cfa;
  gap->end = gap->is_open ? limit : overwrite_find_end(engine, gap->slot, limit);
  struct paths *paths = rivals.count ? paths_open(engine, *gap) : NULL;
  if (!paths)
    return resumption;
  ARRAY_FOR_EACH (rival, rivals.items, rivals.count) {
    rival->chance_of_being_left = survivor_chance_of_being_left(engine, rival->survivor, gap);
    rival->is_in_current_record = survivor_is_in_current_record(engine, rival->survivor, gap);
  }
  resumption.fits = weigh(engine, &rivals, paths, gap);
  double enough = (1 - doubt_allowed) * rivals.total;
  ARRAY_FOR_EACH (rival, rivals.items, rivals.count) {
    double live = weight_of_live(&rivals, rival->survivor);
    if (live < enough)
      continue;
    resumption.first = rival->survivor;
    resumption.site = allow_for_other_calls(engine, paths, gap, survivors, rival->survivor,
                                            live - rival->weight_of_other_calls < enough);
    resumption.paths = rival->weight >= enough && !resumption.site->other_pc_count ? paths : NULL;
    break;
  }
  if (!resumption.paths)
    paths_close(paths);
  return resumption;
}

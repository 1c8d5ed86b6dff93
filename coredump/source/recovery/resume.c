#include "coredump/source/recovery/resume.h"

#include "coredump/source/recovery/overwrite.h"
#include "symbolize/base/array.h"
#include <stdio.h>
#include <stdlib.h>

enum {
  MAX_RIVALS = 24,
};

// Rough chances: that a stale survivor is there to be found; that the next on its chain is as well;
// and that the true path is one that the search cannot see.
static const double first_is_stale = 0.05, next_is_stale = 0.3, path_is_unseen = 1e-12;
static const double doubt_allowed = 0.005;

// The supposition that a survivor is the innermost live one.
struct rival {
  const struct survivor *survivor;
  double weight;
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

// The loader's code for that leaves a large frame behind, just where the function that it has bound
// puts its own.
static bool binds_stubs(struct engine *engine, struct site *site) {
  const struct routine *routine = routine_of(&engine->routines, site);
  return routine && routine->may_be_stub &&
         site_is_based_on(site, engine->target->arch->abi.base_pointer);
}

static bool lacks_canary(struct engine *engine, const struct survivor *survivor, uint64_t canary) {
  int64_t offset = survivor->caller && canary ? site_facts(survivor->site)->canary : 0;
  uint64_t word;
  return offset &&
         target_read_word(engine->target, survivor->caller->slot + engine->target->arch->pushed_by_call + (uint64_t)offset, &word) &&
         word != canary;
}

static bool may_be_live(struct engine *engine, const struct survivor *survivor, uint64_t canary) {
  if (survivor->is_proven != ANSWER_YES || lacks_canary(engine, survivor, canary))
    return false;
  for (int i = 0; survivor->caller && i < MAX_RIVALS; survivor = survivor->caller, i++)
    if (survivor->link != LINK_DIRECT && !survivor->site->exact &&
        (binds_stubs(engine, survivor->site) ||
         callers_link(&engine->routines, survivor->caller->site, survivor->site) < LINK_POSSIBLE))
      return false;
  return true;
}

// If that survivor is the innermost live one, all those that are not its callers are stale.
static double chance_of_the_rest(const struct rivals *rivals, const struct survivor *survivor) {
  double chance = 1;
  for (size_t i = 0; i < rivals->count; i++) {
    const struct survivor *other = rivals->items[i].survivor;
    if (leads_to(survivor, other))
      continue;
    bool joins = other->caller && leads_to(survivor, other->caller);
    if (other->frame_pointer) // such a frame unwinds wherever it lies
      chance *= next_is_stale;
    else if (other->link == LINK_DIRECT)
      chance *= joins ? first_is_stale / 4 : next_is_stale;
    else
      chance *= first_is_stale;
  }
  return chance;
}

// Returns whether any path fits.
static bool weigh(struct rivals *rivals, struct paths *paths, const struct gap *gap) {
  bool fits = false;
  for (size_t i = 0; i < rivals->count; i++) {
    const struct survivor *survivor = rivals->items[i].survivor;
    double weight = paths_weigh(paths, survivor->slot, survivor->site);
    if (getenv("SHX")) fprintf(stderr, "cand %lx %g link %d caller %lx end %lx wild %d %s\n", survivor->slot, weight, survivor->frame_pointer ? 4 : survivor->link, survivor->caller ? survivor->caller->slot : 0, gap->end, !gap->inner, site_function(survivor->site));
    fits |= weight > 0;
    weight += path_is_unseen * share_of_frames_from(survivor->slot - gap->end);
    rivals->items[i].weight = weight * chance_of_the_rest(rivals, survivor);
    rivals->total += rivals->items[i].weight;
  }
  return fits;
}

// The weight of the suppositions under which a survivor is live.
static double weight_of_live(const struct rivals *rivals, const struct survivor *survivor) {
  double weight = 0;
  for (size_t i = 0; i < rivals->count; i++)
    weight += leads_to(rivals->items[i].survivor, survivor) ? rivals->items[i].weight : 0;
  return weight;
}

// How many low bytes of a return address an overwrite that has come right up to it may have changed.
// More would hardly leave one that unwinds.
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

// The survivor's site, with the other calls of its function that it may have been until then.
static struct site *allow_for_overwrite(struct engine *engine, struct paths *paths,
                                        const struct survivor *survivor, unsigned bytes) {
  struct call_site *own = bytes ? call_before(&engine->routines, survivor->site->pc) : NULL;
  AUTO_FREE uint64_t *pcs = own ? calloc(own->owner->call_count, sizeof *pcs) : NULL;
  if (!pcs)
    return survivor->site;
  size_t count = 0;
  pcs[count++] = own->return_address;
  ARRAY_FOR_EACH (call, own->owner->calls, own->owner->call_count)
    if (call != own && (call->return_address ^ own->return_address) >> 8 * bytes == 0 &&
        call_frame_size(&engine->routines, call) == call_frame_size(&engine->routines, own) &&
        paths_weigh(paths, survivor->slot, sites_get(&engine->sites, call->return_address, false)) > 0)
      pcs[count++] = call->return_address;
  return sites_get_one_of(&engine->sites, pcs, count);
}

struct resumption resume_choose(struct engine *engine, const struct survivors *survivors,
                                struct gap *gap) {
  struct rivals rivals = {0};
  ARRAY_FOR_EACH (survivor, survivors->items, survivors->count)
    if (rivals.count < MAX_RIVALS && may_be_live(engine, survivor, gap->canary))
      rivals.items[rivals.count++].survivor = survivor;
  struct resumption resumption = {0};
  gap->end = overwrite_find_end(engine, gap->slot, rivals.count ? rivals.items[0].survivor->slot : target_region(engine->target, gap->slot)->range.end);
  struct paths *paths = rivals.count ? paths_open(engine, *gap) : NULL;
  if (!paths)
    return resumption;
  resumption.fits = weigh(&rivals, paths, gap);
  double enough = (1 - doubt_allowed) * rivals.total;
  for (size_t i = 0; i < rivals.count && !resumption.first; i++) {
    if (weight_of_live(&rivals, rivals.items[i].survivor) < enough)
      continue;
    resumption.first = rivals.items[i].survivor;
    resumption.paths = rivals.items[i].weight >= enough ? paths : NULL;
  }
  if (resumption.first) {
    resumption.site = allow_for_overwrite(engine, paths, resumption.first, count_doubtful_bytes(engine, resumption.first, gap));
    resumption.paths = resumption.site->other_pc_count ? NULL : resumption.paths;
  }
  if (!resumption.paths)
    paths_close(paths);
  return resumption;
}

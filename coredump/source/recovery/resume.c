#include "coredump/source/recovery/resume.h"

#include "coredump/source/recovery/overwrite.h"
#include "symbolize/base/array.h"
#include <stdio.h>
#include <stdlib.h>

enum {
  MAX_RIVALS = 64,
};

static const struct survivor *common_caller(const struct survivor *one, const struct survivor *other) {
  while (one && other && one != other) {
    if (one->slot < other->slot)
      one = one->caller;
    else
      other = other->caller;
  }
  return one == other ? one : NULL;
}

// A stale chain joins the live one at a call that can lead to more than one function.
static const struct survivor *past_first_open_link(const struct survivor *survivor) {
  while (survivor->caller && survivor->link == LINK_DIRECT)
    survivor = survivor->caller;
  return survivor->caller ?: survivor;
}

static bool may_be_live(struct engine *engine, const struct survivor *survivor) {
  if (survivor->is_proven != ANSWER_YES)
    return false;
  for (int i = 0; survivor->caller && i < MAX_RIVALS; survivor = survivor->caller, i++)
    if (survivor->link != LINK_DIRECT && !survivor->site->exact &&
        callers_link(&engine->routines, survivor->caller->site, survivor->site) < LINK_POSSIBLE)
      return false;
  return true;
}

static struct resumption choose(struct engine *engine, const struct survivors *survivors,
                                struct gap gap) {
  struct resumption best = {.fit = FIT_NONE, .paths = paths_open(engine, gap)};
  size_t rivals = 0;
  bool is_alone = true;
  ARRAY_FOR_EACH (survivor, survivors->items, best.paths ? survivors->count : 0) {
    if (!may_be_live(engine, survivor))
      continue;
    if (rivals++ == MAX_RIVALS)
      break;
    enum fit fit = paths_from(best.paths, survivor->slot, survivor->site, NULL);
    if (getenv("SHX")) fprintf(stderr, "cand %lx %s fit %d link %d end %lx slot %lx\n", survivor->slot, site_function(survivor->site), fit, survivor->link, gap.end, gap.slot);
    if (fit == FIT_NONE || fit > best.fit || (fit == FIT_LOOSE && best.fit == FIT_LOOSE))
      continue;
    is_alone = best.fit == FIT_NONE;
    best.first = is_alone ? survivor : common_caller(best.first, survivor);
    best.fit = fit;
  }
  if (!is_alone || !best.first) {
    paths_close(best.paths);
    best.paths = NULL;
  }
  return best;
}

struct resumption resume_choose(struct engine *engine, const struct survivors *survivors,
                                struct gap *gap, const struct frame *inner) {
  const struct survivor *lowest = NULL;
  ARRAY_FOR_EACH (survivor, survivors->items, survivors->count)
    if (!lowest && may_be_live(engine, survivor))
      lowest = survivor;
  if (!lowest)
    return (struct resumption){.fit = FIT_NONE};
  gap->end = overwrite_find_end(engine, gap->slot, lowest->slot);
  struct resumption resumption = choose(engine, survivors, *gap);
  if (resumption.fit == FIT_NONE && gap->end < lowest->slot) {
    gap->end = lowest->slot;
    resumption = choose(engine, survivors, *gap);
  }
  (void)inner;
  if (resumption.fit == FIT_NONE)
    resumption.first = past_first_open_link(lowest);
  return resumption;
}

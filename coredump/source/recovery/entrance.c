#include "coredump/source/recovery/entrance.h"

#include "common/array.h"
#include "symbolize/system_code.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
  // A call through a pointer may be the entrance. The survivors below it would then be a stale
  // chain that ends at another such call. By chances.h, this many make that less likely than
  // DOUBT_ALLOWED, with one to spare.
  CONVINCING_CHAIN = 4,
};

bool entrance_may_be_at(struct site *caller) {
  struct site *callee = site_callee(caller);
  struct graph_function *function = callee && callee->has_rules ? function_of(callee) : NULL;
  if (!function)
    return true;
  function_jump_closure(function);
  return function->closure_is_open;
}

// The callees of one survivor that lead on to a possible entrance.
struct inward {
  size_t count;
  const struct survivor *callee; // the last of them
  size_t length;                 // of the longest chain from the survivor on, itself included
};

static bool is_start_up(struct site *site) {
  const struct sym_location *locations;
  size_t count = site_locations(site, &locations);
  struct code_name name = {locations[count - 1].function, locations[count - 1].file,
                           site->module ? site->module->path : NULL};
  return site_is_outermost(site) || code_is_system(name, true);
}

static bool may_be_live(struct engine *engine, const struct survivors *survivors,
                        const struct survivor *survivor) {
  if (!survivor->unwinds || !survivor->caller)
    return survivor->unwinds;
  struct slot canary = frame_read_canary(engine->target, survivors->thread,
                                         site_facts(survivor->site), survivor->cfa);
  return canary.state != SLOT_DAMAGED &&
         (survivor->link == LINK_DIRECT || entrance_may_be_at(survivor->caller->site));
}

// With a link register, generated code keeps its return address at any depth, and several may
// unwind. The call of the survivor's function settles that, if there is just one that names it.
static void place_by_caller(struct engine *engine, struct survivors *survivors,
                            struct survivor *survivor) {
  uint64_t size = site_frame_size(survivor->site);
  uint64_t depth = site_slot_depth(engine->target->arch, survivor->site);
  struct survivor *found = NULL;
  for (struct survivor *outer = survivor + 1; size && outer < survivors->items + survivors->count;
       outer++) {
    if (!outer->unwinds || outer->sp != outer->slot + depth || outer->sp - size <= survivor->slot ||
        !callers_link_is_direct(outer->site, survivor->site))
      continue;
    if (found)
      return;
    found = outer;
  }
  if (found)
    *survivor = (struct survivor){survivor->slot,  survivor->site,  found->sp - size,   found->sp,
                                  .unwinds = true, .caller = found, .link = LINK_DIRECT};
}

// With a link register, one call that is made twice may leave its address at two depths. Both stand
// for the same frame, though not for the same callees.
static void add_callee(const struct survivors *survivors, struct inward *all, struct inward *outer,
                       const struct survivor *callee) {
  struct inward *own = &all[callee - survivors->items];
  const struct survivor *other = outer->callee;
  if (outer->count == 1 && other->site == callee->site && other->cfa == callee->cfa) {
    const struct inward *others = &all[other - survivors->items];
    *own = own->count ? (struct inward){own->count + others->count, own->callee, own->length}
                      : *others;
    outer->count = 0;
  }
  *outer = (struct inward){outer->count + 1, callee, MAX(own->length, outer->length)};
}

const struct survivor *entrance_find(struct engine *engine, struct survivors *survivors) {
  for (size_t i = engine->target->arch->pushed_by_call ? 0 : survivors->count; i--;)
    if (!survivors->items[i].unwinds)
      place_by_caller(engine, survivors, &survivors->items[i]);
  AUTO_FREE struct inward *all = calloc(survivors->count + 1, sizeof *all);
  engine->out_of_memory |= !all;
  if (!all)
    return NULL;
  struct inward *root = &all[survivors->count];
  ARRAY_FOR_EACH (survivor, survivors->items, survivors->count) {
    struct inward *own = &all[survivor - survivors->items];
    if (!may_be_live(engine, survivors, survivor) ||
        !(own->count || (!survivor->site->exact && entrance_may_be_at(survivor->site))))
      continue;
    own->length++;
    add_callee(survivors, all, survivor->caller ? &all[survivor->caller - survivors->items] : root,
               survivor);
  }

  // The C library starts a thread in compiled code, and only compiled code makes entries.
  const struct survivor *live = NULL;
  bool is_starting = true;
  for (const struct inward *own = root; own->count == 1; own = &all[live - survivors->items]) {
    if (live && !is_starting && !live->is_entry && own->length <= CONVINCING_CHAIN &&
        entrance_may_be_at(live->site))
      break;
    live = own->callee;
    is_starting &= !live->is_entry && is_start_up(live->site);
  }
  return live;
}

#include "coredump/source/recovery/entrance.h"

#include "common/array.h"
#include "symbolize/system_code.h"

#include <stdlib.h>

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
  return survivor->unwinds &&
         (!survivor->caller || frame_read_canary(engine->target, survivors->thread,
                                                 site_facts(survivor->site), survivor->cfa)
                                       .state != SLOT_DAMAGED);
}

const struct survivor *entrance_find(struct engine *engine, const struct survivors *survivors) {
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
    struct inward *outer = survivor->caller ? &all[survivor->caller - survivors->items] : root;
    *outer = (struct inward){outer->count + 1, survivor,
                             own->length > outer->length ? own->length : outer->length};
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

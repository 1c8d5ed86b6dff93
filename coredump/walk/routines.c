#include "coredump/walk/routines.h"

#include "common/array.h"

#include <search.h>
#include <stdlib.h>

enum {
  MAX_BYTES_READ = 24 << 20,
  MAX_FAMILY = 512,
  MAX_PADDING = 64, // between one routine and the next
};

static int compare_routines(const void *left, const void *right) {
  const struct routine *a = left, *b = right;
  return (a->range.start >= b->range.end) - (a->range.end <= b->range.start);
}

static void free_routine(void *item) {
  struct routine *routine = item;
  free(routine->calls);
  free(routine->jumps);
  free(routine->family.items);
  free(routine->ways_in);
  free(routine);
}

void routines_close(struct routines *routines) {
  tdestroy(routines->tree, free_routine);
  tdestroy(routines->indexes, free);
}

struct routine *routine_at(struct routines *routines, uint64_t address) {
  struct modules *modules = routines->sites->modules;
  struct routine key = {.range = {address, address + 1}};
  struct routine **found = tfind(&key, &routines->tree, compare_routines);
  if (found)
    return *found;
  key.module = modules_find(modules, address);
  struct sym_file *file = key.module ? module_file(modules, key.module) : NULL;
  uint64_t offset;
  if (!file || !module_file_address(modules, key.module, address, &offset) ||
      !sym_code_range(file, offset, &key.range))
    return NULL;
  key.range.start += address - offset;
  key.range.end += address - offset;
  if (tfind(&key, &routines->tree, compare_routines))
    return NULL; // a symbol that overlaps other code
  struct routine *routine = malloc(sizeof *routine);
  if (routine)
    *routine = key;
  if (routine && tsearch(routine, &routines->tree, compare_routines))
    return routine;
  free(routine);
  routines->sites->out_of_memory = true;
  return NULL;
}

struct reading {
  struct routines *routines;
  struct routine *routine;
};

// What the loader has made read-only still holds what it held at the call.
static uint64_t read_constant_pointer(struct modules *modules, uint64_t address) {
  const struct region *region = target_region(modules->target, address);
  uint64_t value;
  return region && !region->writable && target_read_word(modules->target, address, &value) ? value
                                                                                           : 0;
}

// Where a branch leads in the end, or 0 if that is not known.
static uint64_t follow(struct modules *modules, const struct branch *branch, bool *is_unbound) {
  uint64_t target =
      branch->through ? read_constant_pointer(modules, branch->through) : branch->target;
  uint64_t linked = target ? code_stub_target(modules, target) : 0;
  *is_unbound = linked && code_is_lazy_stub(modules, linked);
  return linked ?: target;
}

static void note_branch(void *context, const struct branch *branch) {
  const struct reading *reading = context;
  struct routine *routine = reading->routine;
  if (!branch->is_call && range_holds(routine->range, branch->target))
    return;
  bool is_unbound;
  uint64_t target = follow(reading->routines->sites->modules, branch, &is_unbound);
  void *added = routine;
  routine->is_stubs |= !branch->is_call && branch->through &&
                       code_is_lazy_stub(reading->routines->sites->modules, branch->next);
  routine->may_be_stub |= !branch->is_call && !branch->target && !branch->by_table;
  if (branch->is_call) {
    struct call_site *call = added = ARRAY_APPEND(routine->calls, routine->call_count);
    if (call)
      *call =
          (struct call_site){routine,
                             branch->next,
                             target,
                             target ? routine_at(reading->routines, target) : NULL,
                             branch->frame_size,
                             .is_unbound = is_unbound,
                             .is_of_hook = module_hook_at(routine->module, target) != HOOK_NONE};
  } else if (!target) {
    *(branch->by_table ? &routine->jumps_by_table : &routine->jumps_by_pointer) = true;
  } else if (!is_unbound) {
    for (int i = 0; branch->falls && i < MAX_PADDING && !routine_at(reading->routines, target); i++)
      target++;
    uint64_t *jump = added = ARRAY_APPEND(routine->jumps, routine->jump_count);
    if (jump)
      *jump = target;
  }
  reading->routines->sites->out_of_memory |= !added;
}

struct routine *routine_read(struct routines *routines, struct routine *routine) {
  if (routine->is_read)
    return routine;
  routine->is_read = true;
  routines->bytes_read += range_size(routine->range);
  if (routines->bytes_read > MAX_BYTES_READ) {
    routines->gave_up = true;
    return routine;
  }
  struct code_facts facts;
  struct site *start = sites_get(routines->sites, routine->range.start, true);
  site_scan(start, note_branch, &(struct reading){routines, routine}, &facts);
  routine->is_instrumented = facts.instrumented;
  routine->is_cold =
      start->has_rules && (!site_is_based_on(start, REGISTER_SP) ||
                           (uint64_t)start->rules.cfa_offset > site_arch(start)->pushed_by_call);
  routine->slot_depth =
      routines->sites->modules->target->arch->pushed_by_call ?: facts.return_slot_depth;
  routine->is_understood = facts.known && (routine->slot_depth || !routine->call_count);
  routine->never_returns = facts.known && !facts.has_return && !routine->jump_count &&
                           !routine->jumps_by_pointer && !routine->jumps_by_table;
  routine->canary = facts.canary;
  routine->canary_address = facts.canary_address;
  ARRAY_FOR_EACH (call, routine->calls, routine->call_count)
    call->frame_size = facts.body_size ? call->frame_size : 0;
  return routine;
}

bool routine_may_push_entry(struct routines *routines, struct routine *routine) {
  return !routine || routine_read(routines, routine)->is_instrumented ||
         (routine->module->hook_count && (routine->is_cold || !routine->is_understood));
}

bool routine_list_holds(const struct routine_list *list, const struct routine *routine) {
  ARRAY_FOR_EACH (item, list->items, list->count)
    if (*item == routine)
      return true;
  return false;
}

bool routine_list_add(struct routines *routines, struct routine_list *list,
                      struct routine *routine) {
  if (routine_list_holds(list, routine))
    return true;
  struct routine **added = ARRAY_APPEND(list->items, list->count);
  if (added)
    *added = routine;
  routines->sites->out_of_memory |= !added;
  return added != NULL;
}

const struct routine_list *routine_family(struct routines *routines, struct routine *routine) {
  struct routine_list *family = &routine->family;
  if (family->count || !routine_list_add(routines, family, routine))
    return family;
  for (size_t i = 0; i < family->count; i++) {
    const struct routine *member = routine_read(routines, family->items[i]);
    routine->family_is_open |= member->jumps_by_pointer || !member->is_understood;
    routine->family_call_count += member->call_count;
    routine->family_has_table |= member->jumps_by_table;
    ARRAY_FOR_EACH (jump, member->jumps, member->jump_count) {
      struct routine *next = routine_at(routines, *jump);
      routines->gave_up |= family->count == MAX_FAMILY;
      if (!next || family->count == MAX_FAMILY || !routine_list_add(routines, family, next))
        routine->family_is_open = true;
    }
  }
  return family;
}

static int compare_with_call(const void *key, const void *item) {
  uint64_t address = *(const uint64_t *)key, own = ((const struct call_site *)item)->return_address;
  return (address > own) - (address < own);
}

struct call_site *call_before(struct routines *routines, uint64_t return_address) {
  struct routine *owner = routine_at(routines, return_address - 1);
  if (!owner || !routine_read(routines, owner)->call_count)
    return NULL;
  return bsearch(&return_address, owner->calls, owner->call_count, sizeof *owner->calls,
                 compare_with_call);
}

uint64_t call_frame_size(struct routines *routines, struct call_site *call) {
  if (call->size_sought)
    return call->frame_size;
  call->size_sought = true;
  struct modules *modules = routines->sites->modules;
  struct module *module = call->owner->module;
  struct sym_rules rules;
  uint64_t offset;
  if (module_file_address(modules, module, call->return_address - 1, &offset) &&
      sym_rules_open(module->file, &modules->target->arch->abi, offset, &rules)) {
    if (rules.cfa_register == REGISTER_SP && rules.cfa_offset > 0)
      call->frame_size = (uint64_t)rules.cfa_offset;
    sym_rules_close(&rules);
  }
  return call->frame_size;
}

// All that can run with the call's return address; NULL unless each of them is known.
static const struct routine_list *callees_of(struct routines *routines,
                                             const struct call_site *call) {
  const struct routine_list *family =
      call && call->callee ? routine_family(routines, call->callee) : NULL;
  return family && !call->callee->family_is_open ? family : NULL;
}

uint64_t call_slot_depth(struct routines *routines, const struct call_site *call) {
  uint64_t depth = routines->sites->modules->target->arch->pushed_by_call;
  const struct routine_list *callees = depth ? NULL : callees_of(routines, call);
  for (size_t i = 0; callees && i < callees->count; i++) {
    uint64_t own = callees->items[i]->slot_depth;
    if (own && depth && own != depth)
      return 0;
    depth = own ?: depth;
  }
  return depth;
}

bool call_may_have_slot_depth(struct routines *routines, const struct call_site *call,
                              uint64_t depth) {
  const struct routine_list *callees = callees_of(routines, call);
  for (size_t i = 0; callees && i < callees->count; i++)
    if (callees->items[i]->slot_depth == depth)
      return true;
  return !callees;
}

#include "coredump/walk/callers.h"

#include "common/array.h"

#include <stdlib.h>
#include <string.h>

enum {
  MAX_JUMPERS = 512,
  NEIGHBOURHOOD = 192, // a short jump, or a fall through padding, comes from no further away
};

struct finder {
  struct sites *sites;
  struct function_list jumpers; // the function, and all that lead to it by jumps
  struct call_site **calls;
  size_t call_count;
  bool by_pointer, is_orphan;
};

// Records the calls and jumps that lead from one function into another, once in each search.
// False if there are none, or they are the same function. `from` may be NULL.
static bool examine(struct finder *finder, struct graph_function *from,
                    const struct graph_function *to, size_t search) {
  if (!from || from->last_search == search)
    return false;
  from->last_search = search;
  bool any = false;
  finder->by_pointer |= !function_read(from)->is_understood;
  ARRAY_FOR_EACH (jump, from->jumps, from->jump_count)
    any |= range_holds(to->range, *jump);
  if (any && (finder->jumpers.count == MAX_JUMPERS || !function_list_add(&finder->jumpers, from)))
    finder->by_pointer = true;
  ARRAY_FOR_EACH (call, from->calls, from->call_count) {
    if (!range_holds(to->range, call->target))
      continue;
    finder->by_pointer |= !ARRAY_PUSH(finder->calls, finder->call_count, call);
    any = true;
  }
  return any && from != to;
}

static void find_ways_into(struct finder *finder, const struct module_index *index,
                           const struct graph_function *function) {
  uint64_t base = index->module->range.start;
  struct range range = function->range;
  size_t search = ++finder->sites->graph.searches;
  bool any = false;
  for (const struct reference *reference = references_from(index, range.start);
       reference < index->references + index->count && base + reference->to < range.end;
       reference++) {
    struct graph_function *source = reference->kind == REFERENCE_ADDRESS
                                        ? NULL
                                        : function_at(finder->sites, base + reference->from);
    finder->by_pointer |= !source && base + reference->to == range.start;
    any |= examine(finder, source, function, search);
  }
  for (uint64_t at = range.start - NEIGHBOURHOOD; at < range.end + NEIGHBOURHOOD;) {
    struct graph_function *neighbour = function_at(finder->sites, at);
    any |= examine(finder, neighbour, function, search);
    at = neighbour && neighbour->range.end > at ? neighbour->range.end : at + 1;
  }
  if (!finder->by_pointer && site_lacks_cfi(sites_get(finder->sites, range.start, true)))
    finder->by_pointer = references_is_bound(&finder->sites->bounds.references, range.start);
  finder->is_orphan |= !any && !finder->by_pointer;
  finder->by_pointer |= !any;
}

const struct ways_in *callers_of(struct graph_function *function) {
  static const struct ways_in unknown = {.by_pointer = true, .is_orphan = true};
  if (function->ways_in)
    return function->ways_in;
  const struct module_index *index =
      references_index(&function->sites->bounds.references, function->module);
  function->sites->graph.gave_up |= !index;
  struct finder finder = {.sites = function->sites};
  if (!index || !function_list_add(&finder.jumpers, function))
    return &unknown;
  for (size_t i = 0; i < finder.jumpers.count; i++) {
    const struct graph_function *jumper = finder.jumpers.items[i];
    if (jumper->module == function->module)
      find_ways_into(&finder, index, jumper);
  }
  size_t size = finder.call_count * sizeof(struct call_site *);
  function->ways_in = malloc(sizeof *function->ways_in + size);
  if (function->ways_in) {
    *function->ways_in = (struct ways_in){finder.by_pointer, finder.is_orphan, finder.call_count};
    if (size)
      memcpy(function->ways_in->calls, finder.calls, size);
  }
  free(finder.calls);
  free(finder.jumpers.items);
  return function->ways_in ?: &unknown;
}

// The ways by which a call may still reach a function that no branch names.
struct detours {
  bool pointer, table, stub;
};

static enum link find_link(struct site *caller, struct graph_function *callee,
                           struct detours *detours) {
  struct graph_function *owner = function_of(caller);
  if (!owner || !callee || caller->exact || !function_read(owner)->is_understood)
    return LINK_POSSIBLE;
  const struct call_site *call = call_before(caller);
  if (!call)
    return LINK_NONE;
  struct graph_function *first = call->callee;
  if (first == callee || (first && function_list_holds(function_jump_closure(first), callee)))
    return LINK_DIRECT;
  if (call->target && !first)
    return LINK_POSSIBLE;
  *detours = (struct detours){
      .pointer = !first || (first->closure_is_open && !call->is_unbound),
      .table = first && first->closure_has_table,
      .stub = call->is_unbound || function_read(callee)->may_be_stub,
  };
  return detours->pointer || detours->table || detours->stub ? LINK_UNLIKELY : LINK_NONE;
}

enum link callers_link(struct site *caller, struct site *callee) {
  struct graph_function *function = function_of(callee);
  struct detours detours;
  enum link link = find_link(caller, function, &detours);
  if (link != LINK_UNLIKELY)
    return link;
  if (detours.stub && callee->exact)
    return LINK_POSSIBLE;
  const struct ways_in *ways = callers_of(function);
  bool is_open = (detours.pointer && ways->by_pointer) || (detours.table && ways->is_orphan);
  return is_open ? LINK_POSSIBLE : LINK_UNLIKELY;
}

bool callers_link_is_direct(struct site *caller, struct site *callee) {
  const struct site *named = site_callee(caller);
  const struct graph_function *function = named ? function_of(callee) : NULL;
  return function &&
         (named->pc == function->range.start || caller->callee == function->range.start);
}

enum link callers_link_quickly(struct site *caller, struct site *callee) {
  if (callers_link_is_direct(caller, callee))
    return LINK_DIRECT;
  return site_callee(caller) ? find_link(caller, function_of(callee), &(struct detours){0})
                             : LINK_POSSIBLE;
}

// A hardware stack has no entry for a call of the very next instruction, so a function that is
// entered by one seems to have been called by its caller's caller.
bool callers_link_is_impossible(struct site *caller, struct site *callee) {
  return callee->has_rules && callers_link_quickly(caller, callee) == LINK_NONE &&
         !CODE_ASK(callee->owner->modules, follows_empty_call, function_of(callee)->range.start);
}

#include "coredump/walk/call_graph.h"

#include "common/array.h"

#include <search.h>
#include <stdlib.h>

enum {
  MAX_BYTES_READ = 24 << 20,
  MAX_CLOSURE = 512,
  MAX_PADDING = 64, // between one function and the next
};

static int compare_functions(const void *left, const void *right) {
  const struct graph_function *a = left, *b = right;
  return (a->range.start >= b->range.end) - (a->range.end <= b->range.start);
}

static void free_function(void *item) {
  struct graph_function *function = item;
  free(function->calls);
  free(function->jumps);
  free(function->closure.items);
  free(function->ways_in);
  free(function);
}

void call_graph_close(struct call_graph *graph) {
  tdestroy(graph->functions, free_function);
}

struct graph_function *function_at(struct sites *sites, uint64_t address) {
  struct modules *modules = sites->modules;
  struct graph_function key = {.range = {address, address + 1}, .sites = sites};
  struct graph_function **found = tfind(&key, &sites->graph.functions, compare_functions);
  if (found)
    return *found;
  key.module = modules_find(modules, address);
  if (!key.module || !bounds_find(&sites->bounds, key.module, address, &key.range))
    return NULL;
  if (tfind(&key, &sites->graph.functions, compare_functions))
    return NULL; // a symbol that overlaps other code
  struct graph_function *function = malloc(sizeof *function);
  if (function)
    *function = key;
  if (function && tsearch(function, &sites->graph.functions, compare_functions))
    return function;
  free(function);
  sites->out_of_memory = true;
  return NULL;
}

uint64_t branch_follow(struct modules *modules, const struct branch *branch, bool *is_unbound) {
  uint64_t target =
      branch->through ? code_constant_pointer(modules, branch->through) : branch->target;
  uint64_t linked = target ? code_stub_target(modules, target) : 0;
  *is_unbound = linked && CODE_ASK(modules, is_lazy_stub, linked);
  return linked ?: target;
}

static void note_branch(void *context, const struct branch *branch) {
  struct graph_function *function = context;
  struct sites *sites = function->sites;
  if (!branch->is_call && range_holds(function->range, branch->target))
    return;
  bool is_unbound;
  uint64_t target = branch_follow(sites->modules, branch, &is_unbound);
  function->is_plt |=
      !branch->is_call && branch->through && CODE_ASK(sites->modules, is_lazy_stub, branch->next);
  function->may_be_stub |= !branch->is_call && !branch->target && !branch->by_table;
  if (branch->is_call) {
    struct call_site call = {function, branch->next, target, .frame_size = branch->frame_size,
                             .is_unbound = is_unbound};
    call.callee = target ? function_at(sites, target) : NULL;
    call.is_of_hook = module_hook_at(function->module, target) != HOOK_NONE;
    sites->out_of_memory |= !ARRAY_PUSH(function->calls, function->call_count, call);
  } else if (!target) {
    *(branch->by_table ? &function->jumps_by_table : &function->jumps_by_pointer) = true;
  } else if (!is_unbound) {
    for (int i = 0; branch->falls && i < MAX_PADDING && !function_at(sites, target); i++)
      target++;
    sites->out_of_memory |= !ARRAY_PUSH(function->jumps, function->jump_count, target);
  }
}

struct graph_function *function_read(struct graph_function *function) {
  struct sites *sites = function->sites;
  if (function->is_read)
    return function;
  function->is_read = true;
  sites->graph.bytes_read += range_size(function->range);
  if (sites->graph.bytes_read > MAX_BYTES_READ) {
    sites->graph.gave_up = true;
    return function;
  }
  struct code_facts *facts = &function->facts;
  struct site *start = sites_get(sites, function->range.start, true);
  site_scan(start, note_branch, function, facts);
  start->facts = *facts;
  start->scanned = true;
  function->is_cold = (start->has_rules || facts->layout.known) &&
                      (!site_counts_from(start, REGISTER_SP) ||
                       site_frame_size(start) > site_arch(start)->pushed_by_call);
  function->slot_depth = site_arch(start)->pushed_by_call ?: facts->return_slot_depth;
  function->is_understood = facts->known && (function->slot_depth || !function->call_count);
  ARRAY_FOR_EACH (call, function->calls, function->call_count)
    call->frame_size = facts->body_size || site_lacks_cfi(start) ? call->frame_size : 0;
  return function;
}

bool site_may_own_entry(struct site *site) {
  if (site->module && !site->module->hook_count)
    return false;
  struct graph_function *function = function_of(site);
  return !function || function_read(function)->facts.instrumented || function->is_cold ||
         !function->is_understood;
}

bool function_list_holds(const struct function_list *list, const struct graph_function *function) {
  ARRAY_FOR_EACH (item, list->items, list->count)
    if (*item == function)
      return true;
  return false;
}

bool function_list_add(struct function_list *list, struct graph_function *function) {
  bool holds =
      function_list_holds(list, function) || ARRAY_PUSH(list->items, list->count, function);
  function->sites->out_of_memory |= !holds;
  return holds;
}

const struct function_list *function_jump_closure(struct graph_function *function) {
  struct function_list *closure = &function->closure;
  if (closure->count || !function_list_add(closure, function))
    return closure;
  for (size_t i = 0; i < closure->count; i++) {
    const struct graph_function *member = function_read(closure->items[i]);
    function->closure_is_open |= member->jumps_by_pointer || !member->is_understood;
    function->closure_call_count += member->call_count;
    function->closure_has_table |= member->jumps_by_table;
    ARRAY_FOR_EACH (jump, member->jumps, member->jump_count) {
      struct graph_function *next = function_at(function->sites, *jump);
      function->sites->graph.gave_up |= closure->count == MAX_CLOSURE;
      if (!next || closure->count == MAX_CLOSURE || !function_list_add(closure, next))
        function->closure_is_open = true;
    }
  }
  return closure;
}

static int compare_with_call(const void *key, const void *item) {
  uint64_t address = *(const uint64_t *)key, own = ((const struct call_site *)item)->return_address;
  return (address > own) - (address < own);
}

struct call_site *call_before(const struct site *site) {
  struct graph_function *owner = site->exact ? NULL : function_of(site);
  if (!owner || !function_read(owner)->call_count)
    return NULL;
  return bsearch(&site->pc, owner->calls, owner->call_count, sizeof *owner->calls,
                 compare_with_call);
}

uint64_t call_frame_size(struct call_site *call) {
  if (call->size_sought)
    return call->frame_size;
  call->size_sought = true;
  struct modules *modules = call->owner->sites->modules;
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

// All the code that can run with the call's return address; NULL unless all of it is known.
static const struct function_list *callees_of(const struct call_site *call) {
  const struct function_list *closure =
      call && call->callee ? function_jump_closure(call->callee) : NULL;
  return closure && !call->callee->closure_is_open ? closure : NULL;
}

uint64_t call_slot_depth(const struct arch *arch, const struct call_site *call) {
  uint64_t depth = arch->pushed_by_call;
  const struct function_list *callees = depth ? NULL : callees_of(call);
  for (size_t i = 0; callees && i < callees->count; i++) {
    uint64_t own = callees->items[i]->slot_depth;
    if (own && depth && own != depth)
      return 0;
    depth = own ?: depth;
  }
  return depth;
}

bool call_may_have_slot_depth(const struct call_site *call, uint64_t depth) {
  const struct function_list *callees = callees_of(call);
  for (size_t i = 0; callees && i < callees->count; i++)
    if (callees->items[i]->slot_depth == depth)
      return true;
  return !callees;
}

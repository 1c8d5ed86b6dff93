#include "runtime/arch/x86_64/as/scratch.h"

#include <stdlib.h>

#include "symbolize/base/program.h"

static register_set changed_by_call(const struct listing *listing, const struct effects *call) {
  if (call->is_hidden_call)
    return 0;
  const struct label *label = call->target ? listing_find_label(listing, call->target) : NULL;
  return label ? listing->functions[label->function].changes : machine_call_clobbers;
}

struct convention scratch_convention(const struct listing *listing, struct function *function) {
  struct convention convention = {.name = function->name, .by_gcc = listing->by_gcc};
  function->changes = 0; /* for a call to itself */
  for (size_t i = function->first; i < function->end; i++) {
    const struct instruction *instruction = &listing->instructions[i];
    convention.saved |= instruction->rules->saved;
    convention.overwrites |= instruction->effects.overwrites;
    if (instruction->effects.flow == FLOW_CALL)
      convention.by_callees |= changed_by_call(listing, &instruction->effects);
  }
  function->changes = machine_may_change(&convention);
  return convention;
}

struct liveness {
  register_set by_name;  /* some path reads these before it overwrites them */
  register_set possibly; /* the same, with all that a callee or the caller might read */
  register_set filled;   /* these may have been given a value */
  register_set shown; /* the same, since a call last changed them: a debugger may be reading them */
};

static register_set read_elsewhere(const struct node *node, register_set free_at_return) {
  enum flow flow = node->instruction->effects.flow;
  if (flow == FLOW_RETURN)
    return ALL_REGISTERS & ~free_at_return;
  if (node->exits)
    return ALL_REGISTERS & ~(machine_never_arguments & free_at_return);
  if (flow == FLOW_CALL)
    return ALL_REGISTERS & ~machine_never_arguments;
  return node->instruction->is_asm || !node->out_count ? ALL_REGISTERS : 0;
}

/* Returns whether anything changed. */
static bool flow_backwards(const struct graph *graph, struct liveness *all,
                           register_set free_at_return) {
  bool changed = false;
  for (size_t i = graph->count; i--;) {
    const struct node *node = &graph->nodes[i];
    register_set by_name = 0, possibly = 0;
    ARRAY_FOR_EACH (edge, node->out, node->out_count) {
      by_name |= all[edge->node - graph->nodes].by_name;
      possibly |= all[edge->node - graph->nodes].possibly;
    }
    if (node->instruction) {
      const struct effects *effects = &node->instruction->effects;
      register_set ends = effects->flow == FLOW_CALL ? machine_call_clobbers : 0;
      by_name = (by_name & ~effects->overwrites & ~ends) | effects->reads;
      possibly =
          (possibly & ~effects->overwrites) | effects->reads | read_elsewhere(node, free_at_return);
    }
    changed |= by_name != all[i].by_name || possibly != all[i].possibly;
    all[i].by_name = by_name;
    all[i].possibly = possibly;
  }
  return changed;
}

static bool flow_forwards(const struct listing *listing, const struct graph *graph,
                          struct liveness *all) {
  static const struct effects nothing;
  bool changed = false;
  for (size_t i = 0; i < graph->count; i++) {
    const struct node *node = &graph->nodes[i];
    const struct effects *effects = node->instruction ? &node->instruction->effects : &nothing;
    register_set filled = all[i].filled | effects->names, shown = all[i].shown | effects->names;
    if (effects->flow == FLOW_CALL) {
      filled |= machine_results;
      shown = (shown & ~changed_by_call(listing, effects)) | machine_results;
    }
    ARRAY_FOR_EACH (edge, node->out, node->out_count) {
      struct liveness *next = &all[edge->node - graph->nodes];
      changed |= (filled & ~next->filled) || (shown & ~next->shown);
      next->filled |= filled;
      next->shown |= shown;
    }
  }
  return changed;
}

void scratch_find(const struct listing *listing, struct graph *graph,
                  const struct convention *convention) {
  AUTO_FREE struct liveness *all = must_have(calloc(graph->count, sizeof *all));
  register_set free_at_return = machine_free_at_return(convention);
  while (flow_backwards(graph, all, free_at_return))
    continue;
  all[0].filled = all[0].shown =
      (ALL_REGISTERS & ~machine_free_at_entry(convention)) | all[0].by_name;
  while (flow_forwards(listing, graph, all))
    continue;

  register_set may_change = machine_may_change(convention) | CONDITION_FLAGS;
  for (size_t i = 1; i + 1 < graph->count; i++) {
    struct node *node = &graph->nodes[i];
    /* With edges unseen, gates stand only at the start and at exits, and these facts still hold. */
    register_set filled = graph->has_unseen_edges && node->exits ? ALL_REGISTERS : all[i].filled;
    register_set live = graph->has_unseen_edges && !node->exits ? ALL_REGISTERS : all[i].possibly;
    register_set unused = (~live & (~all[i].shown | CONDITION_FLAGS)) | (~filled & ALL_REGISTERS);
    node->free = unused & may_change;
  }
}

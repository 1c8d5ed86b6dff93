#include "runtime/cc/x86_64/placement.h"

#include <stdlib.h>

#include "common/program.h"
#include "runtime/cc/x86_64/gates.h"
#include "runtime/cc/x86_64/registers.h"

/* After this many tries, the whole function gets the entry. */
#define MOST_ROUNDS 12

/* What is known of a node. A node needs the entry if it makes a call, takes an address in the
 * frame, or stores through a register that may hold one. */
enum fact {
  NEEDS = 1 << 0,       /* also where a gate would otherwise stand in an impossible place */
  AFTER_NEED = 1 << 1,  /* it can be reached from such a node */
  BEFORE_NEED = 1 << 2, /* it can reach one */
  BETWEEN_NEEDS = 1 << 3,
  WITHOUT = 1 << 4, /* a path from the function's start leads here without the entry */
  RETURNS = 1 << 5, /* a path leads from here to an exit */
  COMMON = 1 << 6,  /* it is not rare */
};

struct placer {
  struct graph *graph;
  uint8_t *facts;
  struct node **pending;
};

static uint8_t *facts_of(const struct placer *placer, const struct node *node) {
  return &placer->facts[node - placer->graph->nodes];
}

/* Gives `fact` to all that can be reached from the nodes that have it, short of those with `stop`.
 */
static void spread(struct placer *placer, enum fact fact, enum direction direction, int stop) {
  size_t count = 0;
  FOR_EACH_NODE(node, placer->graph) {
    if (*facts_of(placer, node) & fact)
      placer->pending[count++] = node;
  }
  while (count) {
    const struct node *node = placer->pending[--count];
    const struct edge *edges = direction == FORWARDS ? node->out : node->in;
    ARRAY_FOR_EACH (edge, edges, direction == FORWARDS ? node->out_count : node->in_count) {
      if (*facts_of(placer, edge->node) & (fact | stop) || edge->kind == EDGE_UNLIKELY_RETURN)
        continue;
      *facts_of(placer, edge->node) |= fact;
      placer->pending[count++] = edge->node;
    }
  }
}

static bool exposes_frame(const struct node *node) {
  const struct effects *effects = &node->instruction->effects;
  const struct instruction *next = node[1].instruction;
  bool sets_up_frame = next && next->rules->base != node->instruction->rules->base;
  return effects->exposes_frame || (effects->copies_stack_top && !sets_up_frame);
}

/* Once the frame's address has been taken, any register that gets a new value may point into it. A
 * set of such tainted registers has no use for the flags' bit, so that says whether it has been. */
#define FRAME_IS_EXPOSED CONDITION_FLAGS

static register_set tainted_after(const struct node *node, register_set before) {
  if (!node->instruction || !(before & FRAME_IS_EXPOSED || exposes_frame(node)))
    return before;
  const struct effects *effects = &node->instruction->effects;
  register_set kept = effects->flow == FLOW_CALL ? CALLEE_SAVED : 0;
  return before | FRAME_IS_EXPOSED | (effects->writes & ~kept);
}

static void find_stores(struct placer *placer) {
  const struct graph *graph = placer->graph;
  AUTO_FREE register_set *tainted = must_have(calloc(graph->count, sizeof *tainted));
  graph_flow(graph, FORWARDS, tainted_after, tainted);
  for (size_t i = 1; i + 1 < graph->count; i++)
    if (graph->nodes[i].instruction->effects.stores_through & tainted[i])
      placer->facts[i] |= NEEDS;
}

/* Finds the nodes that need the entry, and those that are rare. Returns whether any needs it. */
static bool find_needs(struct placer *placer) {
  bool any = false;
  FOR_EACH_NODE(node, placer->graph) {
    uint8_t *facts = facts_of(placer, node);
    *facts = node->exits ? RETURNS : 0;
    if (node->instruction && exposes_frame(node))
      *facts |= NEEDS;
    if (node->instruction && node->instruction->effects.flow == FLOW_CALL)
      *facts |= NEEDS;
    any |= *facts & NEEDS;
  }
  find_stores(placer);
  spread(placer, RETURNS, BACKWARDS, 0);
  const struct instruction *start = placer->graph->nodes[1].instruction;
  FOR_EACH_NODE(node, placer->graph) {
    uint8_t *facts = facts_of(placer, node);
    bool is_cold = node->instruction && node->instruction->part != start->part;
    node->is_rare = is_cold || !(*facts & RETURNS || placer->graph->has_unseen_edges);
  }
  return any;
}

static bool always_leads_to_entry(const struct node *node) {
  ARRAY_FOR_EACH (edge, node->out, node->out_count) {
    if (!edge->node->has_entry)
      return false;
  }
  return node->out_count && !node->exits && node->in_count;
}

/* A push costs the same sooner, and at the function's start no other path has to skip it. */
static void hoist_pushes(struct placer *placer) {
  size_t count = 0;
  FOR_EACH_NODE(node, placer->graph) {
    if (node->has_entry)
      placer->pending[count++] = node;
  }
  while (count) {
    const struct node *node = placer->pending[--count];
    ARRAY_FOR_EACH (edge, node->in, node->in_count) {
      if (edge->node->has_entry || !always_leads_to_entry(edge->node))
        continue;
      edge->node->has_entry = true;
      placer->pending[count++] = edge->node;
    }
  }
}

/* A jump that joins a path without the entry can pop first. That path then has no gate to skip. */
static void pop_before_jumps(struct placer *placer) {
  FOR_EACH_NODE(node, placer->graph) {
    bool jumps = node->instruction && node->instruction->effects.flow == FLOW_JUMP;
    if (jumps && node->out_count && !node->out->node->has_entry &&
        !(*facts_of(placer, node) & NEEDS))
      node->has_entry = false;
  }
}

/* A need in rare code, such as a call that reports an error, must not cost the common paths a push.
 */
static void spread_needs(struct placer *placer, bool rare) {
  FOR_EACH_NODE(node, placer->graph) {
    if (*facts_of(placer, node) & NEEDS && node->is_rare == rare)
      *facts_of(placer, node) |= AFTER_NEED | BEFORE_NEED;
  }
  spread(placer, AFTER_NEED, FORWARDS, rare ? COMMON : 0);
  spread(placer, BEFORE_NEED, BACKWARDS, rare ? COMMON : 0);
}

static void place_by_needs(struct placer *placer) {
  FOR_EACH_NODE(node, placer->graph) {
    uint8_t *facts = facts_of(placer, node);
    *facts = (*facts & NEEDS) | (node->is_rare ? 0 : COMMON);
  }
  spread_needs(placer, false);
  spread_needs(placer, true);
  FOR_EACH_NODE(node, placer->graph) {
    uint8_t *facts = facts_of(placer, node);
    if (*facts & AFTER_NEED && *facts & BEFORE_NEED)
      *facts |= BETWEEN_NEEDS;
  }
  placer->facts[0] = WITHOUT;
  spread(placer, WITHOUT, FORWARDS, BETWEEN_NEEDS);
  FOR_EACH_NODE(node, placer->graph) {
    node->has_entry = !(*facts_of(placer, node) & WITHOUT);
  }
  hoist_pushes(placer);
  pop_before_jumps(placer);
}

bool placement_needs_gate(const struct node *node) {
  ARRAY_FOR_EACH (edge, node->in, node->in_count) {
    if (edge->node->has_entry != node->has_entry)
      return true;
  }
  return false;
}

bool placement_pushes_first(const struct graph *graph, const struct node *node) {
  if (node != &graph->nodes[1] || !node->has_entry)
    return false;
  ARRAY_FOR_EACH (edge, node->in, node->in_count) {
    if (edge->node != graph->nodes && !edge->node->has_entry)
      return false;
  }
  return true;
}

static bool can_have_gate(const struct graph *graph, const struct node *node) {
  const struct instruction *instruction = node->instruction;
  if (placement_pushes_first(graph, node))
    return true;
  if (!instruction || instruction->is_glued || !(node->scratch.dead & CONDITION_FLAGS) ||
      !gate_can_find_slot(instruction->rules))
    return false;
  /* A table's jump cannot be sent past the gate. */
  ARRAY_FOR_EACH (edge, node->in, node->in_count) {
    if (edge->kind == EDGE_BY_TABLE && edge->node->has_entry == node->has_entry)
      return false;
  }
  /* The slow path is a call, which overwrites what is under the stack pointer. */
  return !graph->uses_red_zone || (node->exits && !node->has_entry);
}

/* Where a gate is wanted and cannot stand, asks for the entry on both sides, so that none is wanted
 * there. Returns whether it has asked for any. */
static bool widen(struct placer *placer) {
  bool any = false;
  FOR_EACH_NODE(node, placer->graph) {
    if (!placement_needs_gate(node) || can_have_gate(placer->graph, node))
      continue;
    any = true;
    *facts_of(placer, node) |= NEEDS;
    ARRAY_FOR_EACH (edge, node->in, node->has_entry ? node->in_count : 0) {
      *facts_of(placer, edge->node) |= NEEDS;
    }
  }
  return any;
}

static void place(struct placer *placer) {
  struct graph *graph = placer->graph;
  for (int round = 0; round < MOST_ROUNDS && !graph->has_unseen_edges; round++) {
    place_by_needs(placer);
    if (!widen(placer))
      return;
  }
  FOR_EACH_NODE(node, graph) {
    node->has_entry = node != graph->nodes;
  }
}

/* Moves a push at the function's start into its prologue, to where it has the cheapest registers.
 */
static void sink_first_push(const struct placer *placer) {
  struct node *first = &placer->graph->nodes[1], *best = first;
  if (!first->has_entry || first->in_count != 1 || first->instruction->is_taken)
    return;
  for (struct node *node = first;
       graph_runs_straight_on(node) && !(*facts_of(placer, node) & NEEDS); node++)
    if (can_have_gate(placer->graph, node + 1) &&
        gate_cost(true, node[1].scratch, node[1].instruction->rules) <
            gate_cost(true, best->scratch, best->instruction->rules))
      best = node + 1;
  for (struct node *node = first; node < best; node++)
    node->has_entry = false;
}

bool placement_find(struct graph *graph) {
  AUTO_FREE uint8_t *facts = must_have(calloc(graph->count, sizeof *facts));
  AUTO_FREE struct node **pending = must_have(calloc(graph->count, sizeof(struct node *)));
  struct placer placer = {graph, facts, pending};
  if (!find_needs(&placer))
    return false;
  place(&placer);
  sink_first_push(&placer);
  return true;
}

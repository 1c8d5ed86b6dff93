#include "runtime/cc/x86_64/placement.h"

#include <stdlib.h>

#include "common/program.h"
#include "runtime/cc/x86_64/gates.h"

/* After this many tries, the whole function gets the entry. */
#define MOST_ROUNDS 12

enum mark {
  NEEDS = 1 << 0, /* the entry, by what it does or for the sake of a gate */
  AFTER_NEED = 1 << 1,
  BEFORE_NEED = 1 << 2,
  BETWEEN_NEEDS = 1 << 3,
  WITHOUT = 1 << 4, /* a path leads here without passing a need */
  RETURNS = 1 << 5,
  COMMON = 1 << 6, /* it is not rare */
};

struct placer {
  struct graph *graph;
  uint8_t *marks;
  struct node **pending;
};

static uint8_t *marks_of(const struct placer *placer, const struct node *node) {
  return &placer->marks[node - placer->graph->nodes];
}

/* Gives `mark` to all that can be reached from the nodes that have it, short of those with `stop`.
 */
static void spread(struct placer *placer, enum mark mark, enum direction direction, int stop) {
  size_t count = 0;
  FOR_EACH_NODE(node, placer->graph) {
    if (*marks_of(placer, node) & mark)
      placer->pending[count++] = node;
  }
  while (count) {
    const struct node *node = placer->pending[--count];
    const struct edge *edges = direction == FORWARDS ? node->out : node->in;
    ARRAY_FOR_EACH (edge, edges, direction == FORWARDS ? node->out_count : node->in_count) {
      if (*marks_of(placer, edge->node) & (mark | stop) || edge->kind == EDGE_UNLIKELY_RETURN)
        continue;
      *marks_of(placer, edge->node) |= mark;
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

/* Once the frame's address is out, any register that gets a new value may point into it. */
#define FRAME_IS_EXPOSED CONDITION_FLAGS

static register_set suspects_after(const struct node *node, register_set before) {
  if (!node->instruction || !(before & FRAME_IS_EXPOSED || exposes_frame(node)))
    return before;
  return before | FRAME_IS_EXPOSED | node->instruction->effects.writes;
}

static void mark_stores(struct placer *placer) {
  const struct graph *graph = placer->graph;
  AUTO_FREE register_set *suspects = must_have(calloc(graph->count, sizeof *suspects));
  graph_flow(graph, FORWARDS, suspects_after, suspects);
  for (size_t i = 1; i + 1 < graph->count; i++)
    if (graph->nodes[i].instruction->effects.stores_through & suspects[i])
      placer->marks[i] |= NEEDS;
}

/* Returns whether there are any. */
static bool mark_needs(struct placer *placer) {
  bool any = false;
  FOR_EACH_NODE(node, placer->graph) {
    uint8_t *marks = marks_of(placer, node);
    *marks = node->exits ? RETURNS : 0;
    if (node->instruction && exposes_frame(node))
      *marks |= NEEDS;
    if (node->instruction && node->instruction->effects.flow == FLOW_CALL)
      *marks |= NEEDS;
    any |= *marks & NEEDS;
  }
  mark_stores(placer);
  spread(placer, RETURNS, BACKWARDS, 0);
  const struct instruction *start = placer->graph->nodes[1].instruction;
  FOR_EACH_NODE(node, placer->graph) {
    uint8_t *marks = marks_of(placer, node);
    bool is_cold = node->instruction && node->instruction->part != start->part;
    node->is_rare = is_cold || !(*marks & RETURNS || placer->graph->has_unseen_edges);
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
        !(*marks_of(placer, node) & NEEDS))
      node->has_entry = false;
  }
}

/* What rare code needs has no bearing on the rest. */
static void spread_needs(struct placer *placer, bool rare) {
  FOR_EACH_NODE(node, placer->graph) {
    if (*marks_of(placer, node) & NEEDS && node->is_rare == rare)
      *marks_of(placer, node) |= AFTER_NEED | BEFORE_NEED;
  }
  spread(placer, AFTER_NEED, FORWARDS, rare ? COMMON : 0);
  spread(placer, BEFORE_NEED, BACKWARDS, rare ? COMMON : 0);
}

static void place_by_needs(struct placer *placer) {
  FOR_EACH_NODE(node, placer->graph) {
    uint8_t *marks = marks_of(placer, node);
    *marks = (*marks & NEEDS) | (node->is_rare ? 0 : COMMON);
  }
  spread_needs(placer, false);
  spread_needs(placer, true);
  FOR_EACH_NODE(node, placer->graph) {
    uint8_t *marks = marks_of(placer, node);
    if (*marks & AFTER_NEED && *marks & BEFORE_NEED)
      *marks |= BETWEEN_NEEDS;
  }
  placer->marks[0] = WITHOUT;
  spread(placer, WITHOUT, FORWARDS, BETWEEN_NEEDS);
  FOR_EACH_NODE(node, placer->graph) {
    node->has_entry = !(*marks_of(placer, node) & WITHOUT);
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
  if (!instruction || instruction->is_glued || !(node->free & CONDITION_FLAGS) ||
      !machine_can_find_slot(instruction->rules))
    return false;
  /* A table's jump cannot be sent past the gate. */
  ARRAY_FOR_EACH (edge, node->in, node->in_count) {
    if (edge->kind == EDGE_BY_TABLE && edge->node->has_entry == node->has_entry)
      return false;
  }
  /* The slow path is a call, which overwrites what is under the stack pointer. */
  return !graph->uses_red_zone || (node->exits && !node->has_entry);
}

/* Asks for the entry on both sides of each gate that cannot be. Returns whether there were any. */
static bool widen(struct placer *placer) {
  bool any = false;
  FOR_EACH_NODE(node, placer->graph) {
    if (!placement_needs_gate(node) || can_have_gate(placer->graph, node))
      continue;
    any = true;
    *marks_of(placer, node) |= NEEDS;
    ARRAY_FOR_EACH (edge, node->in, node->has_entry ? node->in_count : 0) {
      *marks_of(placer, edge->node) |= NEEDS;
    }
  }
  return any;
}

bool placement_find(struct graph *graph) {
  AUTO_FREE uint8_t *marks = must_have(calloc(graph->count, sizeof *marks));
  AUTO_FREE struct node **pending = must_have(calloc(graph->count, sizeof(struct node *)));
  struct placer placer = {graph, marks, pending};
  if (!mark_needs(&placer))
    return false;
  for (int round = 0; round < MOST_ROUNDS && !graph->has_unseen_edges; round++) {
    place_by_needs(&placer);
    if (!widen(&placer))
      return true;
  }
  FOR_EACH_NODE(node, graph) {
    node->has_entry = node != graph->nodes;
  }
  return true;
}

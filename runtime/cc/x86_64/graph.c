#include "runtime/cc/x86_64/graph.h"

#include <ctype.h>
#include <stdlib.h>

#include "common/program.h"
#include "runtime/cc/as/cfi.h"
#include "runtime/cc/x86_64/stack_pointer.h"

/* A program may have functions of its own with these names, so they decide only where gates go. */
#define NEVER_RETURN                                                                               \
  "abort exit _exit _Exit __stack_chk_fail __assert_fail longjmp _longjmp siglongjmp "             \
  "__longjmp_chk __cxa_throw __cxa_rethrow _Unwind_Resume"
#define RETURN_TWICE "setjmp _setjmp sigsetjmp __sigsetjmp savectx vfork getcontext swapcontext"

struct builder {
  struct graph *graph;
  const struct listing *listing;
  struct node *tables;
  bool takes_frameless_label; /* so a jump without a frame may be a computed goto */
};

static void join(struct node *from, struct node *to, int kind) {
  *MUST_APPEND(from->out, from->out_count) = (struct edge){to, kind};
  *MUST_APPEND(to->in, to->in_count) = (struct edge){from, kind};
}

static bool is_frameless(const struct instruction *instruction) {
  return rules_same_frame(instruction->rules, &machine_rules_at_entry);
}

static const struct label *inner_label(const struct builder *builder, const char *name) {
  return listing_inner_label(builder->listing, builder->graph->function, name);
}

static bool add_jump(struct builder *builder, struct node *node) {
  const char *target = node->instruction->effects.target;
  const struct label *label = inner_label(builder, target);
  const struct function *function = builder->graph->function;
  if (label && label->instruction < function->end) {
    size_t place = label->instruction > function->first ? label->instruction - function->first : 0;
    join(node, &builder->graph->nodes[1 + place], EDGE_JUMPS);
  }
  /* A label with nothing after it stands for code that cannot be reached. */
  node->exits = !label;
  return label || (target && !isdigit((unsigned char)target[0]) && is_frameless(node->instruction));
}

static bool add_indirect_jump(struct builder *builder, struct node *node) {
  const struct instruction *jump = node->instruction;
  if (is_frameless(jump) && !jump->has_table) {
    bool told = builder->listing->comments_on_tail_calls;
    bool may_stay = builder->takes_frameless_label || builder->graph->function->has_loose_table;
    if (may_stay && !told)
      return false;
    node->exits = jump->is_tail_call || !may_stay;
  }
  if (!node->exits)
    join(node, builder->tables, EDGE_BY_TABLE);
  return true;
}

static void add_fall(struct node *node) {
  const struct instruction *from = node->instruction, *next = node[1].instruction;
  enum flow flow = from->effects.flow;
  if (!next || next->part != from->part)
    return;
  /* Code with no label can be reached in no other way. */
  if (flow == FLOW_NEXT || flow == FLOW_BRANCH ||
      ((flow == FLOW_CALL || flow == FLOW_TRAP) && !instruction_has_label(next)))
    join(node, node + 1, EDGE_FALLS);
  else if (flow == FLOW_CALL)
    join(node, node + 1,
         !rules_same_frame(from->rules, next->rules) ||
                 is_one_of(from->effects.target ?: "", NEVER_RETURN)
             ? EDGE_UNLIKELY_RETURN
             : EDGE_FALLS);
}

static bool add_edges(struct builder *builder, struct node *node) {
  add_fall(node);
  if (node->instruction->in_table)
    join(builder->tables, node, EDGE_BY_TABLE);
  switch (node->instruction->effects.flow) {
  case FLOW_CALL:
    builder->graph->has_unseen_edges |=
        is_one_of(node->instruction->effects.target ?: "", RETURN_TWICE);
    return !inner_label(builder, node->instruction->effects.target);
  case FLOW_JUMP:
  case FLOW_BRANCH:
    return add_jump(builder, node);
  case FLOW_INDIRECT_JUMP:
    return add_indirect_jump(builder, node);
  case FLOW_RETURN:
    node->exits = true;
    return is_frameless(node->instruction);
  case FLOW_FOREIGN:
    return false;
  default:
    return true;
  }
}

static void survey(struct builder *builder) {
  struct graph *graph = builder->graph;
  bool calls = false;
  for (size_t i = 1; i + 1 < graph->count; i++) {
    const struct instruction *instruction = graph->nodes[i].instruction;
    const struct effects *effects = &instruction->effects;
    calls |= effects->flow == FLOW_CALL && !effects->is_hidden_call;
    graph->uses_red_zone |= effects->below_stack;
    graph->has_unseen_edges |= instruction->is_taken;
    builder->takes_frameless_label |= instruction->is_taken && is_frameless(instruction);
  }
  graph->uses_red_zone |= !calls;
}

enum coverage graph_build(struct graph *graph, struct listing *listing, struct function *function) {
  *graph = (struct graph){.function = function,
                          .count = function->end - function->first + 2,
                          .has_unseen_edges = function->has_handlers || function->has_odd_rules};
  graph->nodes = must_have(calloc(graph->count, sizeof *graph->nodes));
  if (function->first == function->end)
    return COVERAGE_NEEDS_NONE;
  for (size_t i = function->first; i < function->end; i++)
    graph->nodes[1 + i - function->first].instruction = &listing->instructions[i];
  if (!is_frameless(graph->nodes[1].instruction) || !stack_pointer_follow(listing, function))
    return COVERAGE_FRAME;

  struct builder builder = {graph, listing, .tables = &graph->nodes[graph->count - 1]};
  survey(&builder);
  join(&graph->nodes[0], &graph->nodes[1], EDGE_FALLS);
  for (struct node *node = &graph->nodes[1]; node != builder.tables; node++)
    if (!add_edges(&builder, node) || (node->exits && node->instruction->effects.below_stack))
      return COVERAGE_CONTROL_FLOW;
  return COVERAGE_GATES;
}

bool graph_runs_straight_on(const struct node *node) {
  const struct instruction *next = node[1].instruction;
  return node->instruction && node->instruction->effects.flow == FLOW_NEXT && node->out_count &&
         !instruction_has_label(next) && !next->is_taken && node[1].in_count == 1;
}

/* A set grows at most once for each register, so the time is linear. */
void graph_flow(const struct graph *graph, enum direction direction,
                register_set (*pass_on)(const struct node *, register_set), register_set *sets) {
  AUTO_FREE size_t *pending = must_have(calloc(graph->count, sizeof *pending));
  AUTO_FREE bool *is_settled = must_have(calloc(graph->count, sizeof *is_settled));
  size_t count = graph->count;
  for (size_t i = 0; i < count; i++)
    pending[i] = direction == FORWARDS ? count - 1 - i : i;
  while (count) {
    size_t from = pending[--count];
    const struct node *node = &graph->nodes[from];
    register_set passed = pass_on(node, sets[from]);
    is_settled[from] = true;
    const struct edge *edges = direction == FORWARDS ? node->out : node->in;
    ARRAY_FOR_EACH (edge, edges, direction == FORWARDS ? node->out_count : node->in_count) {
      size_t to = edge->node - graph->nodes;
      if (passed & ~sets[to] && is_settled[to]) {
        is_settled[to] = false;
        pending[count++] = to;
      }
      sets[to] |= passed;
    }
  }
}

void graph_free(struct graph *graph) {
  FOR_EACH_NODE(node, graph) {
    free(node->in);
    free(node->out);
  }
  free(graph->nodes);
}

#include "runtime/arch/x86_64/as/graph.h"

#include <ctype.h>
#include <stdlib.h>

#include "runtime/as/rules.h"
#include "symbolize/base/program.h"

#define NEVER_RETURN                                                                               \
  "abort exit _exit _Exit __stack_chk_fail __assert_fail longjmp _longjmp siglongjmp "             \
  "__longjmp_chk __cxa_throw __cxa_rethrow _Unwind_Resume"
#define RETURN_TWICE "setjmp _setjmp sigsetjmp __sigsetjmp savectx vfork getcontext swapcontext"
/* A function that calls one of these has hooks already, or moves to another stack. */
#define NOT_TO_BE_MIXED_WITH "__return__ __cyg_profile_func_enter_bare __morestack*"

struct builder {
  struct graph *graph;
  const struct listing *listing;
  struct node *tables;
  bool has_tables;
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
    bool told = builder->listing->marks_tail_calls;
    bool may_stay =
        builder->takes_frameless_label || (builder->has_tables && !builder->listing->by_gcc);
    if (may_stay && !told)
      return false;
    node->exits = jump->is_tail_call || !may_stay;
  }
  if (!node->exits)
    join(node, builder->tables, EDGE_BY_TABLE);
  return true;
}

static bool add_call(struct builder *builder, struct node *node) {
  const struct effects *call = &node->instruction->effects;
  const char *callee = call->target ?: "";
  builder->graph->has_unseen_edges |= is_one_of(callee, RETURN_TWICE);
  return !inner_label(builder, call->target) && !is_one_of(callee, NOT_TO_BE_MIXED_WITH);
}

static bool falls_through(const struct instruction *from, const struct instruction *next) {
  const struct effects *effects = &from->effects;
  if (!next || next->part != from->part)
    return false;
  if (effects->flow == FLOW_CALL && !effects->is_hidden_call)
    return rules_same_frame(from->rules, next->rules) &&
           !is_one_of(effects->target ?: "", NEVER_RETURN);
  return effects->flow == FLOW_NEXT || effects->flow == FLOW_BRANCH || effects->flow == FLOW_CALL;
}

static bool add_edges(struct builder *builder, struct node *node) {
  if (falls_through(node->instruction, node[1].instruction))
    join(node, node + 1, EDGE_FALLS);
  if (node->instruction->in_table)
    join(builder->tables, node, EDGE_BY_TABLE);
  switch (node->instruction->effects.flow) {
  case FLOW_CALL:
    return add_call(builder, node);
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

/* Returns false for a naked function, of which the compiler wrote nothing. */
static bool survey(struct builder *builder) {
  struct graph *graph = builder->graph;
  bool calls = false, compiled = false;
  for (size_t i = 1; i + 1 < graph->count; i++) {
    const struct instruction *instruction = graph->nodes[i].instruction;
    const struct effects *effects = &instruction->effects;
    calls |= effects->flow == FLOW_CALL && !effects->is_hidden_call;
    compiled |= !instruction->is_asm && !effects->is_filler && effects->flow != FLOW_TRAP;
    graph->uses_red_zone |= effects->below_stack;
    graph->has_unseen_edges |= instruction->is_taken;
    builder->has_tables |= instruction->in_table;
    builder->takes_frameless_label |= instruction->is_taken && is_frameless(instruction);
  }
  graph->uses_red_zone |= !calls;
  return compiled;
}

bool graph_build(struct graph *graph, const struct listing *listing, struct function *function) {
  listing_skip_fillers(listing, function);
  *graph = (struct graph){.function = function,
                          .count = function->end - function->first + 2,
                          .has_unseen_edges = function->has_handlers || function->has_odd_rules};
  graph->nodes = must_have(calloc(graph->count, sizeof *graph->nodes));
  for (size_t i = function->first; i < function->end; i++)
    graph->nodes[1 + i - function->first].instruction = &listing->instructions[i];

  struct builder builder = {graph, listing, .tables = &graph->nodes[graph->count - 1]};
  if (function->is_exempt || !survey(&builder) || !is_frameless(graph->nodes[1].instruction))
    return false;
  join(&graph->nodes[0], &graph->nodes[1], EDGE_FALLS);
  for (size_t i = 1; i + 1 < graph->count; i++)
    if (!add_edges(&builder, &graph->nodes[i]))
      return false;
  return true;
}

void graph_free(struct graph *graph) {
  FOR_EACH_NODE(node, graph) {
    free(node->in);
    free(node->out);
  }
  free(graph->nodes);
}

/* A register is free only where the function's own code overwrites it, on every path, before
 * anything could read it. Assembly does not show a calling convention: an argument may be in any
 * register, a result too, and GCC's callers keep values in whichever a callee leaves alone. So
 * every call, exit and trap reads them all. The flags alone pass through no call and no return. */
#include "runtime/cc/x86_64/scratch.h"

#include <stdlib.h>

#include "common/program.h"
#include "runtime/cc/x86_64/registers.h"

/* Only these are ever taken, for an unwinder may need any other. */
#define CANDIDATES                                                                                 \
  (REGISTER(RAX) | REGISTER(R10) | REGISTER(R11) | USUAL_ARGUMENTS | CONDITION_FLAGS)
#define USUAL_ARGUMENTS                                                                            \
  (REGISTER(RDI) | REGISTER(RSI) | REGISTER(RDX) | REGISTER(RCX) | REGISTER(R8) | REGISTER(R9))

static register_set live_before(const struct node *node, register_set after) {
  if (!node->instruction)
    return after;
  const struct effects *effects = &node->instruction->effects;
  bool leaves = node->exits || !node->out_count || effects->flow == FLOW_CALL ||
                effects->flow == FLOW_INDIRECT_JUMP;
  return (after & ~effects->overwrites) | effects->reads | (leaves ? ALL_REGISTERS : 0);
}

/* A dead register may still be where the debug information puts a variable, until a call. Such a
 * one is spared too, so that a debugger shows the same values. */
static register_set shown_after(const struct node *node, register_set before) {
  if (!node->instruction)
    return before;
  const struct effects *effects = &node->instruction->effects;
  bool forgets = effects->flow == FLOW_CALL && !effects->is_hidden_call;
  return forgets ? REGISTER(RAX) | REGISTER(RDX) : before | effects->names;
}

void scratch_find(struct graph *graph) {
  AUTO_FREE register_set *live_after = must_have(calloc(graph->count, sizeof *live_after));
  AUTO_FREE register_set *shown = must_have(calloc(graph->count, sizeof *shown));
  shown[0] = USUAL_ARGUMENTS;
  graph_flow(graph, BACKWARDS, live_before, live_after);
  graph_flow(graph, FORWARDS, shown_after, shown);
  for (size_t i = 1; i + 1 < graph->count; i++) {
    struct node *node = &graph->nodes[i];
    node->free = CANDIDATES & ~live_before(node, live_after[i]) & ~shown[i];
    /* An edge that we cannot see may leave any instruction, and read anything. */
    if (graph->has_unseen_edges)
      node->free = 0;
  }
}

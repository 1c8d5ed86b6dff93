/* A gate needs two registers. Saving and restoring them would be a third of its work, so this looks
 * for registers whose values the function does not need, or has already saved.
 *
 * Only the function's own code counts as proof. Assembly does not show a calling convention: an
 * argument may be in any register, a result too, and GCC's callers keep values in whichever
 * registers a callee leaves alone. So every call, exit and trap is taken to read them all. The
 * flags alone pass through no call and no return. */
#include "runtime/cc/x86_64/scratch.h"

#include <stdlib.h>

#include "common/program.h"
#include "runtime/cc/x86_64/registers.h"

static register_set live_before(const struct node *node, register_set after) {
  if (!node->instruction)
    return after;
  const struct effects *effects = &node->instruction->effects;
  bool leaves = node->exits || !node->out_count || effects->flow == FLOW_CALL ||
                effects->flow == FLOW_INDIRECT_JUMP;
  return (after & ~effects->overwrites) | effects->reads | (leaves ? ALL_REGISTERS : 0);
}

/* A dead register may still be where the debug information puts a variable, until a call. Such a
 * register is spared too, so that a debugger shows the same values. */
static register_set shown_after(const struct node *node, register_set before) {
  if (!node->instruction)
    return before;
  const struct effects *effects = &node->instruction->effects;
  bool forgets = effects->flow == FLOW_CALL && !effects->is_hidden_call;
  return forgets ? REGISTER(RAX) | REGISTER(RDX) : before | effects->names;
}

/* A profiler may follow the frame pointer at any instruction. */
static register_set frame_pointer_of(const struct graph *graph) {
  FOR_EACH_NODE(node, graph) {
    if (node->instruction && node->instruction->rules->base != RSP)
      return REGISTER(RBP);
  }
  return 0;
}

static register_set saved_in_frame(const struct frame_rules *rules) {
  register_set saved = 0;
  for (int number = 0; number < GENERAL_COUNT; number++)
    saved |= rules->saved_at[number] ? REGISTER(number) : 0;
  return saved;
}

/* In the prologue, a register that the function has saved and not yet changed has its copy. */
static void find_in_prologue(struct graph *graph, const register_set *live_after) {
  register_set unchanged = CALLEE_SAVED & ~frame_pointer_of(graph);
  for (struct node *node = &graph->nodes[1]; graph_runs_straight_on(node); node++) {
    struct node *next = node + 1;
    unchanged &= ~node->instruction->effects.writes;
    next->scratch.saved = unchanged & saved_in_frame(next->instruction->rules);
    /* An exception may leave any instruction that can fault, and its landing pad read these. */
    if (!graph->has_unseen_edges)
      next->scratch.dead |=
          next->scratch.saved & ~live_before(next, live_after[next - graph->nodes]);
  }
}

void scratch_find(struct graph *graph) {
  AUTO_FREE register_set *live_after = must_have(calloc(graph->count, sizeof *live_after));
  AUTO_FREE register_set *shown = must_have(calloc(graph->count, sizeof *shown));
  shown[0] = USUAL_ARGUMENTS;
  graph_flow(graph, BACKWARDS, live_before, live_after);
  graph_flow(graph, FORWARDS, shown_after, shown);
  for (size_t i = 1; i + 1 < graph->count; i++) {
    struct node *node = &graph->nodes[i];
    node->scratch.dead =
        (CALLER_SAVED | CONDITION_FLAGS) & ~live_before(node, live_after[i]) & ~shown[i];
  }
  find_in_prologue(graph, live_after);
}

register_set scratch_popped(const struct node *node) {
  const struct instruction *pop = node->instruction;
  return pop->effects.pops & ~REGISTER(pop->rules->base) & ~REGISTER(RSP);
}

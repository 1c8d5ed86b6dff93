/* Gates go on the edges of a function's graph where its entry comes or goes. */
#include "runtime/cc/as/rewrite.h"

#include <stdlib.h>

#include "common/program.h"
#include "runtime/cc/as/cfi.h"
#include "runtime/cc/as/words.h"
#include "runtime/cc/x86_64/gates.h"
#include "runtime/cc/x86_64/placement.h"
#include "runtime/cc/x86_64/scratch.h"

static char *new_label(struct edits *edits) {
  return formatted(".Lshstk%u", edits->numbers++);
}

static void retarget(struct edits *edits, const struct instruction *jump, const char *label) {
  char **line = &edits->listing->lines[jump->line];
  const char *operand = strstr(past_word(past_blanks(*line)), jump->effects.target);
  *line = formatted("%.*s%s", (int)(operand - *line), *line, label);
}

/* Returns whether it needs a stub. */
static bool write_whole_gate(FILE *out, const struct gate *gate) {
  gate_write(out, gate);
  if (!gate->is_rare)
    gate_write_end(out, gate);
  return !gate->is_rare;
}

static void write_stub(FILE *out, const struct gate *gate) {
  gate_open_stub(out, gate);
  gate_close_stub(out, gate);
}

static void write_jump(FILE *out, const char *label) {
  fprintf(out, "\tjmp %s\n", label);
}

/* The stub goes where the part ends. There it belongs to no inlined function, so it gets the line
 * that opens this one. */
static void add_far_stub(struct edits *edits, const struct instruction *instruction,
                         const struct gate *gate) {
  struct part *part = &edits->listing->parts[instruction->part];
  FILE *out = edits_last_before(edits, part->end_line);
  /* LLDB looks up the rules at a return address itself, so the call's must reach past it. */
  if (part->ends_with_call)
    fputs("\tud2\n", out);
  part->ends_with_call = false;
  const char *location = edits->function->location;
  if (location) {
    const char *file = past_word(location);
    fprintf(out, "\t.loc %ld %ld\n", strtol(file, NULL, 10), strtol(past_word(file), NULL, 10));
  }
  rules_write(out, part->last_rules, gate->rules);
  part->last_rules = gate->rules;
  write_stub(out, gate);
}

/* After an epilogue, rules may still lead to where registers were saved. A call overwrites that,
 * and perf does not copy it, so our code there says that they are restored. The state is remembered
 * only where it cannot be written out: for SFrame, the assembler can remember just one. */
static void enter_exit_rules(FILE *out, const struct edits *edits, const struct instruction *exit) {
  if (edits->function->has_odd_rules)
    fputs("\t.cfi_remember_state\n", out);
  rules_write(out, exit->rules, &machine_rules_at_entry);
}

static void leave_exit_rules(FILE *out, const struct edits *edits, const struct instruction *exit) {
  if (edits->function->has_odd_rules)
    fputs("\t.cfi_restore_state\n", out);
  else
    rules_write(out, &machine_rules_at_entry, exit->rules);
}

static bool write_exit_gate(FILE *out, const struct edits *edits, const struct instruction *exit,
                            const struct gate *gate) {
  enter_exit_rules(out, edits, exit);
  bool has_stub = write_whole_gate(out, gate);
  leave_exit_rules(out, edits, exit);
  return has_stub;
}

static void write_near_stub(FILE *out, const struct edits *edits, const struct instruction *exit,
                            const struct gate *gate) {
  enter_exit_rules(out, edits, exit);
  write_stub(out, gate);
  leave_exit_rules(out, edits, exit);
}

/* Whether only calls that are not expected to return need the gate before this node. */
static bool gate_is_unlikely(const struct node *node) {
  bool any = false;
  ARRAY_FOR_EACH (edge, node->in, node->in_count) {
    if (edge->node->has_entry == node->has_entry)
      continue;
    if (edge->kind != EDGE_UNLIKELY_RETURN)
      return false;
    any = true;
  }
  return any;
}

static struct gate gate_at(struct edits *edits, const struct node *node, bool pushes) {
  return (struct gate){.pushes = pushes,
                       .is_rare =
                           node->is_rare || (pushes == node->has_entry && gate_is_unlikely(node)),
                       .trashes = edits->trashes,
                       .number = edits->numbers++,
                       .rules = node->instruction->rules,
                       .scratch = node->scratch};
}

/* GCC gives the address after a tail call a label, for the debug information. */
static size_t line_after_exit(const struct edits *edits, const struct instruction *exit) {
  bool labelled = starts_with(edits->listing->lines[exit->last_line + 1], ".LVL");
  return exit->last_line + 1 + (labelled && exit->effects.flow != FLOW_RETURN);
}

static bool always_exits(const struct node *node) {
  return node->exits && node->instruction->effects.flow != FLOW_BRANCH;
}

/* The first of the pops just before an exit, as far back as a gate gains by their registers. */
static const struct node *find_last_pops(const struct edits *edits, const struct node *exit,
                                         struct gate *gate) {
  const struct node *first = exit;
  struct scratch scratch = exit->scratch;
  for (const struct node *node = exit - 1;
       !edits->function->has_odd_rules && graph_runs_straight_on(node) && node->has_entry &&
       node->instruction->effects.pops && !node->instruction->is_glued;
       node--) {
    scratch.dead |= scratch_popped(node);
    if (gate_cost(false, scratch, exit->instruction->rules) <
        gate_cost(false, gate->scratch, exit->instruction->rules)) {
      first = node;
      gate->scratch = scratch;
      gate->pops_after = (int)(exit - node);
    }
  }
  return first;
}

/* The gate may stand before the epilogue's last pops, and borrow their registers. Its stub then has
 * a copy of those pops, so that the hook finds each register as the function leaves it. */
static void add_exit_gate(struct edits *edits, const struct node *node) {
  const struct instruction *exit = node->instruction;
  struct gate gate = gate_at(edits, node, false);
  const struct instruction *pop =
      gate.is_rare ? exit : find_last_pops(edits, node, &gate)->instruction;
  if (pop == exit) {
    if (write_exit_gate(edits_before(edits, exit->first_line), edits, exit, &gate))
      write_near_stub(edits_before(edits, line_after_exit(edits, exit)), edits, exit, &gate);
    return;
  }
  gate_write(edits_before(edits, pop->first_line), &gate);
  gate_write_end(edits_before(edits, exit->first_line), &gate);
  FILE *out = edits_before(edits, line_after_exit(edits, exit));
  rules_write(out, exit->rules, pop->rules);
  gate_open_stub(out, &gate);
  for (; pop < exit; pop++) {
    fprintf(out, "%s\n", edits->listing->lines[pop->line]);
    rules_write(out, pop->rules, pop + 1 < exit ? pop[1].rules : &machine_rules_at_entry);
  }
  gate_close_stub(out, &gate);
  leave_exit_rules(out, edits, exit);
}

static void add_gate(struct edits *edits, const struct node *node, bool pushes, size_t line) {
  const struct instruction *instruction = node->instruction;
  struct gate gate = gate_at(edits, node, pushes);
  FILE *out = edits_before(edits, line);
  if (pushes || !always_exits(node)) {
    if (write_whole_gate(out, &gate))
      add_far_stub(edits, instruction, &gate);
  } else if (write_exit_gate(out, edits, instruction, &gate)) {
    out = edits_before(edits, line_after_exit(edits, instruction));
    write_near_stub(out, edits, instruction, &gate);
  }
}

/* The edges that need no gate are sent past it. */
static void add_gate_on_edges(struct edits *edits, const struct node *node) {
  size_t line = node->instruction->first_line;
  char *past = NULL;
  ARRAY_FOR_EACH (edge, node->in, node->in_count) {
    if (edge->node->has_entry != node->has_entry)
      continue;
    past = past ?: new_label(edits);
    const struct instruction *from = edge->node->instruction;
    if (edge->kind == EDGE_JUMPS)
      retarget(edits, from, past);
    else /* After a call's own label, and before those that the other edges come to. */
      write_jump(edits_before(edits, node->instruction->entered_line), past);
  }
  add_gate(edits, node, node->has_entry, line);
  if (past)
    fprintf(edits_before(edits, line), "%s:\n", past);
}

/* A tail call on a condition becomes a branch to a pop and a plain tail call. */
static void add_conditional_exit(struct edits *edits, const struct node *node) {
  const struct instruction *branch = node->instruction;
  char *taken = new_label(edits), *not_taken = new_label(edits);
  const char *callee =
      strstr(past_word(past_blanks(edits->listing->lines[branch->line])), branch->effects.target);
  retarget(edits, branch, taken);
  FILE *out = edits_before(edits, branch->line + 1);
  write_jump(out, not_taken);
  fprintf(out, "%s:\n", taken);
  struct gate gate = gate_at(edits, node, false);
  bool has_stub = write_exit_gate(out, edits, branch, &gate);
  write_jump(out, callee);
  if (has_stub)
    write_near_stub(out, edits, branch, &gate);
  fprintf(out, "%s:\n", not_taken);
}

static void add_gates(struct edits *edits, const struct graph *graph) {
  FOR_EACH_NODE(node, graph) {
    if (placement_pushes_first(graph, node))
      add_gate(edits, node, true, node->instruction->entered_line);
    else if (placement_needs_gate(node))
      add_gate_on_edges(edits, node);
    if (node->has_entry && always_exits(node))
      add_exit_gate(edits, node);
    else if (node->has_entry && node->exits)
      add_conditional_exit(edits, node);
  }
}

enum coverage rewrite_function(struct edits *edits, struct function *function) {
  struct graph graph;
  enum coverage coverage = graph_build(&graph, edits->listing, function);
  if (coverage == COVERAGE_GATES) {
    scratch_find(&graph);
    if (placement_find(&graph))
      add_gates(edits, &graph);
    else
      coverage = COVERAGE_NEEDS_NONE;
  }
  graph_free(&graph);
  return coverage;
}

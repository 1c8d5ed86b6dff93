#include "runtime/as/rewrite.h"

#include <stdlib.h>

#include "runtime/as/placement.h"
#include "runtime/as/rules.h"
#include "runtime/as/scratch.h"
#include "runtime/as/words.h"
#include "symbolize/base/program.h"

/* Text to go before a line. It lies in the rewriter's `added`. */
struct insertion {
  size_t line;
  bool comes_last; /* among those for its line */
  long start, end;
};

struct rewriter {
  struct listing *listing;
  const struct function *function;
  FILE *added;
  struct insertion *insertions;
  size_t insertion_count;
  unsigned numbers;
};

/* What is written to the stream from now on goes before this line, after what is there already. */
static FILE *before_line(struct rewriter *rewriter, size_t line) {
  long here = ftell(rewriter->added);
  if (rewriter->insertion_count)
    rewriter->insertions[rewriter->insertion_count - 1].end = here;
  *MUST_APPEND(rewriter->insertions, rewriter->insertion_count) =
      (struct insertion){line, false, here, here};
  return rewriter->added;
}

static char *new_label(struct rewriter *rewriter) {
  return formatted(".Lshstk%u", rewriter->numbers++);
}

static void retarget(struct rewriter *rewriter, const struct instruction *jump, const char *label) {
  char **line = &rewriter->listing->lines[jump->line];
  const char *operand = strstr(past_word(past_blanks(*line)), jump->effects.target);
  *line = formatted("%.*s%s", (int)(operand - *line), *line, label);
}

/* The stub goes where the part ends. There it belongs to no inlined function, so it gets the line
 * that opens this one. */
static void add_far_stub(struct rewriter *rewriter, const struct instruction *instruction,
                         const struct gate *gate) {
  struct part *part = &rewriter->listing->parts[instruction->part];
  FILE *out = before_line(rewriter, part->end_line);
  rewriter->insertions[rewriter->insertion_count - 1].comes_last = true;
  const char *location = rewriter->function->location;
  if (location) {
    const char *file = past_word(location);
    fprintf(out, "\t.loc %ld %ld\n", strtol(file, NULL, 10), strtol(past_word(file), NULL, 10));
  }
  rules_write(out, part->last_rules, gate->rules);
  part->last_rules = gate->rules;
  machine_write_stub(out, gate);
}

/* Rules may still lead to where registers were saved, and the stub's call overwrites that. */
static void write_near_stub(FILE *out, const struct instruction *exit, const struct gate *gate) {
  bool differ = exit->rules->saved;
  fputs(differ ? "\t.cfi_remember_state\n" : "", out);
  rules_write(out, exit->rules, &machine_rules_at_entry);
  machine_write_stub(out, gate);
  fputs(differ ? "\t.cfi_restore_state\n" : "", out);
}

static struct gate gate_at(struct rewriter *rewriter, const struct node *node, bool pushes) {
  return (struct gate){.pushes = pushes,
                       .is_rare = node->is_rare,
                       .number = rewriter->numbers++,
                       .rules = node->instruction->rules,
                       .free = node->free};
}

/* GCC gives the address after a tail call a label, for the debug information. */
static size_t line_after_exit(const struct rewriter *rewriter, const struct instruction *exit) {
  bool labelled = starts_with(rewriter->listing->lines[exit->line + 1], ".LVL");
  return exit->line + 1 + (labelled && exit->effects.flow != FLOW_RETURN);
}

static bool always_exits(const struct node *node) {
  return node->exits && node->instruction->effects.flow != FLOW_BRANCH;
}

static void add_gate(struct rewriter *rewriter, const struct node *node, bool pushes) {
  const struct instruction *instruction = node->instruction;
  struct gate gate = gate_at(rewriter, node, pushes);
  if (!machine_write_gate(before_line(rewriter, instruction->first_line), &gate))
    return;
  if (!pushes && always_exits(node))
    write_near_stub(before_line(rewriter, line_after_exit(rewriter, instruction)), instruction,
                    &gate);
  else
    add_far_stub(rewriter, instruction, &gate);
}

/* The edges that need no gate are sent past it. */
static void add_gate_on_edges(struct rewriter *rewriter, const struct node *node) {
  size_t line = node->instruction->first_line;
  char *past = NULL;
  ARRAY_FOR_EACH (edge, node->in, node->in_count) {
    if (edge->node->has_entry != node->has_entry)
      continue;
    past = past ?: new_label(rewriter);
    const struct instruction *from = edge->node->instruction;
    if (edge->kind == EDGE_JUMPS)
      retarget(rewriter, from, past);
    else /* After a call's own label, and before those that the other edges come to. */
      machine_write_jump(before_line(rewriter, node->instruction->entered_line), past);
  }
  add_gate(rewriter, node, node->has_entry);
  if (past)
    fprintf(before_line(rewriter, line), "%s:\n", past);
}

/* A tail call on a condition becomes a branch to a pop and a plain tail call. */
static void add_conditional_exit(struct rewriter *rewriter, const struct node *node) {
  const struct instruction *branch = node->instruction;
  char *taken = new_label(rewriter), *not_taken = new_label(rewriter);
  const char *callee = strstr(past_word(past_blanks(rewriter->listing->lines[branch->line])),
                              branch->effects.target);
  retarget(rewriter, branch, taken);
  FILE *out = before_line(rewriter, branch->line + 1);
  machine_write_jump(out, not_taken);
  fprintf(out, "%s:\n", taken);
  struct gate gate = gate_at(rewriter, node, false);
  bool has_stub = machine_write_gate(out, &gate);
  machine_write_jump(out, callee);
  if (has_stub)
    write_near_stub(out, branch, &gate);
  fprintf(out, "%s:\n", not_taken);
}

static void add_gates(struct rewriter *rewriter, const struct graph *graph) {
  FOR_EACH_NODE(node, graph) {
    if (placement_needs_gate(node))
      add_gate_on_edges(rewriter, node);
    if (node->has_entry && always_exits(node))
      add_gate(rewriter, node, false);
    else if (node->has_entry && node->exits)
      add_conditional_exit(rewriter, node);
  }
}

static void instrument(struct rewriter *rewriter, struct function *function) {
  struct convention convention = scratch_convention(rewriter->listing, function);
  struct graph graph;
  rewriter->function = function;
  if (graph_build(&graph, rewriter->listing, function)) {
    scratch_find(rewriter->listing, &graph, &convention);
    if (placement_find(&graph))
      add_gates(rewriter, &graph);
  }
  graph_free(&graph);
}

static int by_place(const void *left, const void *right) {
  const struct insertion *one = left, *other = right;
  if (one->line != other->line)
    return one->line < other->line ? -1 : 1;
  if (one->comes_last != other->comes_last)
    return one->comes_last - other->comes_last;
  return (one->start > other->start) - (one->start < other->start);
}

void rewrite(struct listing *listing, FILE *out) {
  AUTO_FREE char *added = NULL;
  size_t size;
  struct rewriter rewriter = {listing, .added = must_have(open_memstream(&added, &size))};
  ARRAY_FOR_EACH (function, listing->functions, listing->function_count) {
    instrument(&rewriter, function);
  }
  before_line(&rewriter, listing->line_count);
  must_have(fclose(rewriter.added) == 0 ? added : NULL);
  qsort(rewriter.insertions, rewriter.insertion_count, sizeof *rewriter.insertions, by_place);

  const struct insertion *next = rewriter.insertions;
  for (size_t line = 0; line < listing->line_count; line++) {
    for (; next->line == line; next++)
      fwrite_unlocked(added + next->start, 1, next->end - next->start, out);
    fputs_unlocked(listing->lines[line], out);
    putc_unlocked('\n', out);
  }
  free(rewriter.insertions);
}

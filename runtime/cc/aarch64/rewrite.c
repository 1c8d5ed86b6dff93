/* A function has its entry just while its return address is in its slot: a gate follows the
 * instruction that saves x30, and one precedes each that reloads it. In a register, the address is
 * out of harm's way. The CFI is mended to say the same, at every instruction. */
#include "runtime/cc/as/rewrite.h"

#include <stdlib.h>

#include "common/program.h"
#include "runtime/cc/aarch64/decode.h"
#include "runtime/cc/aarch64/gates.h"
#include "runtime/cc/aarch64/reach.h"
#include "runtime/cc/as/cfi.h"
#include "runtime/cc/as/words.h"

#define SCRATCH (REGISTER(IP0) | REGISTER(IP1))
#define HINT_PACIAZ 24
#define HINT_PACIBSP 27

struct rewriter {
  struct edits *edits;
  const struct instruction *instructions; /* the function's */
  const struct step *steps;
  size_t count;
  bool names_scratch, signs;
  const struct frame_rules *written; /* the rules that the text has, so far */
};

static bool signs(const struct listing *listing, const struct instruction *instruction) {
  struct parsed parsed = parse_instruction(listing, instruction);
  long hint;
  return parsed_is(&parsed, "paci*") ||
         (parsed_is(&parsed, "hint") && parsed_number(&parsed, 0, &hint) && hint >= HINT_PACIAZ &&
          hint <= HINT_PACIBSP);
}

/* A function that saves x0 calls __builtin_eh_return, which changes the slot. */
static bool rules_gates_out(const struct instruction *instruction) {
  return instruction->rules->saved & REGISTER(0);
}

/* If not, its return address stays in x30. */
static bool may_save_link(const struct instruction *instructions, size_t count) {
  ARRAY_FOR_EACH (instruction, instructions, count) {
    if (instruction->rules->saved & REGISTER(LR) || instruction->effects.flow == FLOW_CALL)
      return true;
  }
  return false;
}

static bool can_have_gate(const struct step *step) {
  return step->slot >= 0 && step->slot <= HIGHEST_SLOT && step->slot % 8 == 0;
}

/* Returns whether the function has a place for gates, and nothing against them. */
static bool survey(struct rewriter *rewriter) {
  bool saves = false;
  for (size_t i = 0; i < rewriter->count; i++) {
    const struct instruction *instruction = &rewriter->instructions[i];
    const struct step *step = &rewriter->steps[i];
    if (rules_gates_out(instruction) || (step->action != LEAVES_SLOT && !can_have_gate(step)))
      return false;
    saves |= step->action == SAVES;
    rewriter->names_scratch |= (instruction->effects.names & SCRATCH) != 0;
    rewriter->signs = rewriter->signs || signs(rewriter->edits->listing, instruction);
  }
  return saves;
}

/* x16 and x17 hold nothing as a function starts or ends. Most gates are a few instructions from
 * there, with no way in or out between. */
static bool scratch_is_free(const struct rewriter *rewriter, size_t index) {
  const struct instruction *first = rewriter->instructions, *at = first + index;
  if (!rewriter->names_scratch)
    return true;
  if (rewriter->steps[index].action == SAVES) {
    while (at > first && !(at->effects.names & SCRATCH) && !instruction_has_label(at))
      at--;
    return at == first && !(at->effects.names & SCRATCH) && !instruction_has_label(at);
  }
  while (at + 1 < first + rewriter->count && !(at->effects.names & SCRATCH) &&
         at->effects.flow == FLOW_NEXT)
    at++;
  return at->effects.flow == FLOW_RETURN;
}

static void write_rules(struct rewriter *rewriter, size_t line, const struct frame_rules *rules) {
  if (rules != rewriter->written)
    rules_write(edits_before(rewriter->edits, line), rewriter->written, rules);
  rewriter->written = rules;
}

/* It goes by the rules that were last written. */
static void add_gate(struct rewriter *rewriter, size_t line, size_t index) {
  const struct step *step = &rewriter->steps[index];
  struct edits *edits = rewriter->edits;
  gate_write(edits_before(edits, line),
             &(struct gate){.pushes = step->action == SAVES,
                            .keeps_scratch = !scratch_is_free(rewriter, index),
                            .is_signed = rewriter->signs,
                            .keeps_scalable_vectors = edits->listing->uses_scalable_vectors,
                            .trashes = edits->trashes,
                            .number = edits->numbers++,
                            .rules = rewriter->written,
                            .slot = step->slot});
}

static bool is_rule(const struct rewriter *rewriter, size_t line) {
  return starts_with(past_blanks(rewriter->edits->listing->lines[line]), ".cfi_");
}

static bool has_rules(const struct rewriter *rewriter, size_t line, size_t end) {
  while (line < end && !is_rule(rewriter, line))
    line++;
  return line < end;
}

/* The compiler's directives build on its own rules, so those are brought back before any. */
static void edit_after(struct rewriter *rewriter, size_t index) {
  const struct instruction *instruction = &rewriter->instructions[index], *next = instruction + 1;
  const struct step *step = &rewriter->steps[index];
  size_t line = instruction->line + 1, past_rules = line;
  while (past_rules < next->line && is_rule(rewriter, past_rules))
    past_rules++;
  /* A push must come before any label. As a rule, the save's directives come sooner still. */
  bool has_late_rules = has_rules(rewriter, past_rules, next->line);
  if (step->action == SAVES && has_late_rules) {
    write_rules(rewriter, line, step->after);
    add_gate(rewriter, line, index);
  }
  if (past_rules > line || has_late_rules) {
    write_rules(rewriter, line, instruction->rules);
    rewriter->written = next->rules;
  }
  if (step->action == SAVES && !has_late_rules) {
    write_rules(rewriter, past_rules, step[1].before);
    add_gate(rewriter, past_rules, index);
  }
}

static void edit(struct rewriter *rewriter) {
  rewriter->written = rewriter->instructions[0].rules;
  for (size_t i = 0; i < rewriter->count; i++) {
    const struct instruction *instruction = &rewriter->instructions[i];
    size_t line = instruction->is_asm ? instruction->first_line : instruction->line;
    write_rules(rewriter, line, rewriter->steps[i].before);
    if (rewriter->steps[i].action == RELOADS)
      add_gate(rewriter, line, i);
    if (i + 1 < rewriter->count)
      edit_after(rewriter, i);
  }
}

enum coverage rewrite_function(struct edits *edits, struct function *function) {
  struct listing *listing = edits->listing;
  size_t count = function->end - function->first;
  if (!count || !may_save_link(&listing->instructions[function->first], count))
    return COVERAGE_NEEDS_NONE;
  AUTO_FREE struct step *steps = must_have(calloc(count, sizeof *steps));
  struct rewriter rewriter = {edits, &listing->instructions[function->first], steps,
                              .count = count};
  if (!frame_follow(listing, function, steps) || !survey(&rewriter))
    return COVERAGE_FRAME;
  if (!reach_extend(listing, function, steps))
    return COVERAGE_TOO_LARGE;
  edit(&rewriter);
  return COVERAGE_GATES;
}

#include "runtime/cc/aarch64/reach.h"

#include <stdlib.h>

#include "common/program.h"
#include "runtime/cc/aarch64/decode.h"
#include "runtime/cc/aarch64/gates.h"
#include "runtime/cc/aarch64/tables.h"
#include "runtime/cc/as/words.h"

#define BIT_TEST_REACH (32 << 10) /* of TBZ and TBNZ */
#define BRANCH_REACH (1 << 20)    /* of the other conditional branches, and of ADR */

/* The most bytes that a line can make, unless it calls a macro or repeats. */
static size_t most_bytes(const char *text, bool in_asm) {
  size_t length = word_length(text);
  if (is_among(text, length, ".align .p2align"))
    return (size_t)1 << (strtol(past_word(text), NULL, 0) & 31);
  if (is_among(text, length, ".balign .space .skip .zero"))
    return strtoul(past_word(text), NULL, 0);
  if (machine_is_comment(text) || is_among(text, length, ".cfi_* .loc .L*"))
    return 0;
  if (in_asm)
    return strlen(text) + 4;
  /* A bit test may become two instructions, and a directive may hold a constant. */
  return *text == '.' || starts_with(text, "tb") ? 8 : 4;
}

/* Gives each instruction a place, so that no two are really further apart. The last is the end. */
static void find_places(const struct listing *listing, const struct function *function,
                        const struct step *steps, size_t *places) {
  const struct instruction *instructions = &listing->instructions[function->first];
  size_t count = function->end - function->first, place = 0, line = instructions[0].line;
  for (size_t i = 0; i < count; i++) {
    for (; line <= instructions[i].line; line++)
      place += most_bytes(past_blanks(listing->lines[line]), instructions[i].is_asm);
    places[i] = place;
    place += steps[i].action == LEAVES_SLOT ? 0 : LONGEST_GATE_BYTES;
  }
  places[count] = place;
}

static void jump_on_opposite_test(char **line, const struct parsed *test, const char *target) {
  *line = formatted("\t%s %.*s.+8\n\tb %s", parsed_is(test, "tbz") ? "tbnz" : "tbz",
                    (int)(test->operands[2] - test->operands[0]), test->operands[0], target);
}

bool reach_extend(struct listing *listing, const struct function *function,
                  const struct step *steps) {
  size_t count = function->end - function->first;
  AUTO_FREE size_t *places = must_have(calloc(count + 1, sizeof *places));
  find_places(listing, function, steps, places);
  if (places[count] >= BRANCH_REACH || !tables_widen(listing, function))
    return false;
  for (size_t i = 0; i < count && places[count] >= BIT_TEST_REACH; i++) {
    const struct instruction *instruction = &listing->instructions[function->first + i];
    const char *target = instruction->effects.target;
    const struct label *label = listing_inner_label(listing, function, target);
    struct parsed parsed = parse_instruction(listing, instruction);
    if (!label || !parsed_is(&parsed, "tbz tbnz"))
      continue;
    /* The label comes somewhere between its instruction and the one before. */
    size_t to = label->instruction > function->first ? label->instruction - function->first : 0;
    size_t distance = to > i ? places[to] - places[i] : places[i] - (to ? places[to - 1] : 0);
    if (distance + LONGEST_GATE_BYTES >= BIT_TEST_REACH)
      jump_on_opposite_test(&listing->lines[instruction->line], &parsed, target);
  }
  return true;
}

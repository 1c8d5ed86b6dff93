#include "runtime/cc/aarch64/decode.h"

#include <stdlib.h>

#include "common/program.h"
#include "runtime/cc/as/words.h"

#define CONDITIONS "eq ne cs hs cc lo mi pl vs vc hi ls ge lt gt le"

const struct frame_rules machine_rules_at_entry = {.base = SP};
const char machine_thunks[] = "__call_indirect_x* __llvm_slsblr_thunk_*";

bool machine_is_comment(const char *text) {
  return *text == '#' || starts_with(text, "//");
}

/* The number of a register whose name is one of these letters and then digits, or -1. */
static int numbered_register(const char *text, const char *letters) {
  if (!*text || !strchr(letters, *text) || !isdigit((unsigned char)text[1]))
    return -1;
  char *end;
  long number = strtol(text + 1, &end, 10);
  return number <= SP && (*end == '.' || !is_in_symbol(*end)) ? (int)number : -1;
}

static int general_register(const char *text) {
  return is_among(text, word_length(text), "sp wsp") ? SP : numbered_register(text, "xw");
}

int machine_register_number(const char *text) {
  return isdigit((unsigned char)*text) ? (int)strtol(text, NULL, 0) : general_register(text);
}

static struct parsed parse(const char *text) {
  struct parsed parsed = {.mnemonic = text, .length = word_length(text)};
  const char *at = past_word(text), *end = strstr(at, "//") ?: strchr(at, '\0');
  for (int i = 0; i < MOST_OPERANDS; i++, at = next_argument(at)) {
    bool present = at < end;
    if (present && *at == '[') {
      parsed.address = i;
      at++;
    }
    parsed.operands[i] = present ? at : "";
    parsed.count += present;
  }
  return parsed;
}

struct parsed parse_instruction(const struct listing *listing,
                                const struct instruction *instruction) {
  return parse(instruction->is_asm ? "" : past_blanks(listing->lines[instruction->line]));
}

bool parsed_is(const struct parsed *parsed, const char *mnemonics) {
  return is_among(parsed->mnemonic, parsed->length, mnemonics);
}

int parsed_register(const struct parsed *parsed, int operand) {
  return general_register(parsed->operands[operand]);
}

static bool read_number(const char *text, long *number) {
  char *end;
  text += *text == '#';
  *number = strtol(text, &end, 0);
  return end != text;
}

bool parsed_number(const struct parsed *parsed, int operand, long *number) {
  if (operand >= parsed->count || !read_number(parsed->operands[operand], number))
    return false;
  if (operand + 1 == parsed->count)
    return true;
  const char *next = parsed->operands[operand + 1];
  long shift;
  if (!starts_with(next, "lsl") || !read_number(past_word(next), &shift) || shift < 0 || shift > 12)
    return false;
  *number *= 1L << shift;
  return true;
}

/* GCC leaves the dot out of a condition's branch. */
static bool is_branch(const struct parsed *parsed) {
  return parsed_is(parsed, "b.* bc.* cbz cbnz tbz tbnz") ||
         (parsed->mnemonic[0] == 'b' &&
          is_among(parsed->mnemonic + 1, parsed->length - 1, CONDITIONS));
}

static enum flow flow_of(const struct parsed *parsed) {
  if (parsed_is(parsed, "bl blr blra*"))
    return FLOW_CALL;
  if (parsed_is(parsed, "b"))
    return FLOW_JUMP;
  if (is_branch(parsed))
    return FLOW_BRANCH;
  if (parsed_is(parsed, "br bra*"))
    return FLOW_INDIRECT_JUMP;
  if (parsed_is(parsed, "ret reta*"))
    return FLOW_RETURN;
  if (parsed_is(parsed, "brk udf"))
    return FLOW_TRAP;
  /* FEAT_CMPBR's branches, such as cbgt, reach only 1 KiB. */
  return parsed_is(parsed, "eret* cb*") ? FLOW_FOREIGN : FLOW_NEXT;
}

/* The instructions that use x16 or x17 without naming them. */
static bool implies_scratch(const struct parsed *parsed) {
  long hint;
  if (parsed_is(parsed, "hint"))
    return !parsed_number(parsed, 0, &hint) || (hint >= 8 && hint <= 14) || hint >= 40;
  return memmem(parsed->mnemonic, parsed->length, "171", 3) || parsed_is(parsed, "ld64b st64b*");
}

static void note_names(struct effects *effects, const char *text) {
  const char *end = strstr(text, "//") ?: strchr(text, '\0');
  for (const char *word = text; word < end; word += word_length(word) ?: 1) {
    int number = general_register(word);
    effects->names |= number < 0 ? 0 : REGISTER(number);
    effects->names_scalable_vector |= numbered_register(word, "zp") >= 0;
  }
}

/* Gates go by the return address alone, so this tells only the flow and the registers' names. */
struct effects machine_decode(const char *instruction, const struct frame_rules *rules) {
  (void)rules;
  if (*instruction == '.')
    return (struct effects){.is_data = true};
  struct parsed parsed = parse(instruction);
  struct effects effects = {.flow = flow_of(&parsed)};
  note_names(&effects, instruction);
  if (implies_scratch(&parsed))
    effects_doubt(&effects);
  if (parsed.count &&
      (effects.flow == FLOW_JUMP || effects.flow == FLOW_BRANCH || parsed_is(&parsed, "bl"))) {
    const char *target = parsed.operands[parsed.count - 1];
    effects.target = must_have(strndup(target, word_length(target)));
  }
  effects.is_filler = parsed_is(&parsed, "nop");
  effects.is_barrier = parsed_is(&parsed, "dsb isb sb");
  return effects;
}

struct effects machine_guess(const char *text) {
  struct effects effects = {.names_scalable_vector = strstr(text, ".inst")};
  note_names(&effects, text);
  effects_doubt(&effects);
  return effects;
}

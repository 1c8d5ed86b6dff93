#include "runtime/cc/aarch64/frame.h"

#include <stdlib.h>

#include "common/program.h"
#include "runtime/cc/aarch64/decode.h"
#include "runtime/cc/as/cfi.h"

struct follower {
  const struct listing *listing;
  const struct function *function;
  const struct instruction *instructions; /* the function's */
  size_t count;
  struct step *steps;
  const struct frame_rules *body; /* the compiler's rules at a call, or else once x30 is saved */
  size_t *reached;                /* since the latest start, in the order of their finding */
  size_t reached_count;
};

/* A load or a store at a fixed distance from the stack pointer. */
struct access {
  long offset;   /* from the stack pointer as it was */
  long movement; /* of the stack pointer */
};

static bool is_saved(const struct frame_rules *rules) {
  return rules->saved & REGISTER(LR);
}

/* Instructions share their rules, so a change makes new ones. */
static struct frame_rules *copy_of(const struct frame_rules *rules) {
  return memcpy(must_have(malloc(sizeof *rules)), rules, sizeof *rules);
}

static const struct frame_rules *with_frame(const struct frame_rules *rules, int base,
                                            long offset) {
  struct frame_rules *changed = copy_of(rules);
  changed->base = base;
  changed->offset = offset;
  return changed;
}

/* `at` is 0 for a register that holds its own value. */
static const struct frame_rules *with_rule(const struct frame_rules *rules, int which, int at) {
  register_set saved = at ? rules->saved | REGISTER(which) : rules->saved & ~REGISTER(which);
  if (saved == rules->saved && at == rules->saved_at[which])
    return rules;
  struct frame_rules *changed = copy_of(rules);
  changed->saved = saved;
  changed->saved_at[which] = at;
  return changed;
}

/* What is left below the stack pointer must have been reloaded. */
static const struct frame_rules *with_stack_moved(const struct frame_rules *rules, long movement) {
  if (rules->base != SP || !movement)
    return rules;
  rules = with_frame(rules, SP, rules->offset - movement);
  for (int which = 0; which < LR; which++)
    if (rules->saved_at[which] < -rules->offset)
      rules = with_rule(rules, which, 0);
  return rules;
}

static bool find_access(const struct parsed *parsed, struct access *access) {
  if (!parsed->address || parsed_register(parsed, parsed->address) != SP)
    return false;
  long number = 0;
  bool has_number = parsed->count > parsed->address + 1;
  if (has_number && !parsed_number(parsed, parsed->address + 1, &number))
    return false;
  const char *base = parsed->operands[parsed->address], *bracket = strchrnul(base, ']');
  bool moves_after = has_number && bracket == base + strlen("sp");
  *access = (struct access){moves_after ? 0 : number,
                            moves_after || starts_with(bracket, "]!") ? number : 0};
  return true;
}

/* Whether x30 is among what is loaded or stored, and where. */
static bool find_link(const struct parsed *parsed, const struct access *access, long *offset) {
  for (int i = 0; i < parsed->address; i++) {
    *offset = access->offset + 8 * i;
    if (starts_with(parsed->operands[i], "x30"))
      return true;
  }
  return false;
}

/* x30 may serve as any other register in between, so only the slot's address tells. */
static void follow_access(const struct follower *follower, const struct parsed *parsed,
                          const struct access *access, struct step *step) {
  const struct frame_rules *rules = step->before;
  int slot = follower->body->saved_at[LR];
  long offset;
  if (find_link(parsed, access, &offset)) {
    bool loads = parsed_is(parsed, "ldr ldp") && is_saved(rules);
    /* Only an epilogue loads the frame pointer, and it has brought the stack pointer back. */
    if (loads && rules->base == FP && parsed_register(parsed, 0) == FP)
      rules = with_rule(with_frame(rules, SP, offset - slot), FP, 0);
    bool at_slot = rules->base == SP && offset - rules->offset == slot;
    if (at_slot && loads)
      *step = (struct step){step->before, .action = RELOADS, .slot = offset};
    else if (at_slot && parsed_is(parsed, "str stp") && !is_saved(rules))
      *step = (struct step){step->before, .action = SAVES, .slot = offset - access->movement};
    if (step->action != LEAVES_SLOT)
      rules = with_rule(rules, LR, step->action == SAVES ? slot : 0);
  }
  step->after = with_stack_moved(rules, access->movement);
}

/* Whether the instruction gives its first operand the stack pointer plus a constant. */
static bool adds_to_stack_pointer(const struct parsed *parsed, long *number) {
  *number = 0;
  if (parsed_register(parsed, 1) != SP)
    return false;
  if (!parsed_is(parsed, "add sub") || !parsed_number(parsed, 2, number))
    return parsed_is(parsed, "mov");
  *number *= parsed_is(parsed, "sub") ? -1 : 1;
  return true;
}

static void execute(const struct follower *follower, size_t index) {
  struct parsed parsed = parse_instruction(follower->listing, &follower->instructions[index]);
  struct step *step = &follower->steps[index];
  const struct frame_rules *rules = step->after = step->before, *body = follower->body;
  struct access access;
  if (find_access(&parsed, &access))
    return follow_access(follower, &parsed, &access, step);
  if (rules->base != SP || parsed.address || parsed_is(&parsed, "cmp cmn"))
    return;
  long number;
  bool adds = adds_to_stack_pointer(&parsed, &number);
  int written = parsed_register(&parsed, 0);
  if (written == SP)
    step->after =
        adds ? with_stack_moved(rules, number) : with_frame(rules, BASE_UNKNOWN, rules->offset);
  else if (written == FP && adds && body->base == FP && body->offset == rules->offset - number)
    step->after = with_rule(with_frame(rules, FP, body->offset), FP, body->saved_at[FP]);
}

/* Returns false if another path has come here in another state. The compiler's rules are taken
 * where they have the same frame, or where `told` says that it has just described one. */
static bool reach(struct follower *follower, size_t index, const struct frame_rules *rules,
                  bool told) {
  const struct frame_rules *stated = follower->instructions[index].rules;
  /* An epilogue may open by counting the same frame from the stack pointer. */
  told |= rules->base == FP && stated->base == SP && is_saved(rules) && is_saved(stated);
  if (told || rules_same_frame(stated, rules))
    rules = with_rule(stated, LR, rules->saved_at[LR]);
  else if (stated->base == BASE_UNKNOWN || rules->base == BASE_UNKNOWN)
    return false;
  const struct frame_rules *known = follower->steps[index].before;
  if (known)
    return rules_same_frame(known, rules) && is_saved(known) == is_saved(rules);
  follower->steps[index].before = rules;
  follower->reached[follower->reached_count++] = index;
  return true;
}

static bool can_exit(const struct frame_rules *rules) {
  return rules_same_frame(rules, &machine_rules_at_entry) && !is_saved(rules);
}

static bool jump(struct follower *follower, const char *target, const struct frame_rules *rules) {
  const struct function *function = follower->function;
  const struct label *label = listing_inner_label(follower->listing, function, target);
  if (!label)
    return can_exit(rules);
  /* A label with nothing after it stands for code that cannot be reached. */
  size_t index = label->instruction > function->first ? label->instruction - function->first : 0;
  return index >= follower->count || reach(follower, index, rules, false);
}

/* A call, a trap or an asm statement may never return. A label after one makes a start of its own.
 */
static bool fall(struct follower *follower, size_t index) {
  const struct instruction *from = &follower->instructions[index], *next = from + 1;
  if (index + 1 == follower->count || next->part != from->part)
    return true;
  bool may_stop =
      from->effects.flow == FLOW_CALL || from->effects.flow == FLOW_TRAP || from->is_asm;
  return (may_stop && instruction_has_label(next)) ||
         reach(follower, index + 1, follower->steps[index].after,
               !rules_same_frame(from->rules, next->rules));
}

/* Exceptions go by the rules at a call, so there the compiler's must be the true ones. */
static bool can_call(const struct instruction *call, const struct frame_rules *rules) {
  return is_saved(rules) && is_saved(call->rules) && rules_same_frame(rules, call->rules);
}

/* Under -mharden-sls, GCC calls through a register by way of a thunk at the function's end. */
static bool call_leaves_function(const struct follower *follower, const char *target) {
  const struct label *label = listing_inner_label(follower->listing, follower->function, target);
  if (!label)
    return true;
  const struct instruction *move = &follower->listing->instructions[label->instruction];
  return label->instruction + 1 < follower->function->end && move->effects.flow == FLOW_NEXT &&
         move[1].effects.flow == FLOW_INDIRECT_JUMP && move[1].effects.names == REGISTER(IP0);
}

static bool go_on(struct follower *follower, size_t index) {
  const struct instruction *instruction = &follower->instructions[index];
  const struct frame_rules *rules = follower->steps[index].before;
  switch (instruction->effects.flow) {
  case FLOW_CALL:
    return can_call(instruction, rules) &&
           call_leaves_function(follower, instruction->effects.target) && fall(follower, index);
  case FLOW_JUMP:
    return jump(follower, instruction->effects.target, rules);
  case FLOW_BRANCH:
    return jump(follower, instruction->effects.target, rules) && fall(follower, index);
  case FLOW_INDIRECT_JUMP:
    return true;
  case FLOW_RETURN:
    return can_exit(rules);
  case FLOW_FOREIGN:
    return false;
  default:
    return fall(follower, index);
  }
}

/* Follows all that a start leads to. If that meets a contradiction, it is forgotten again. */
static bool try_start(struct follower *follower, size_t index, const struct frame_rules *rules) {
  follower->reached_count = 0;
  bool agrees = reach(follower, index, rules, false);
  for (size_t i = 0; agrees && i < follower->reached_count; i++) {
    execute(follower, follower->reached[i]);
    agrees = go_on(follower, follower->reached[i]);
  }
  for (size_t i = 0; !agrees && i < follower->reached_count; i++)
    follower->steps[follower->reached[i]] = (struct step){0};
  return agrees;
}

static const struct frame_rules *find_body(const struct follower *follower) {
  const struct frame_rules *body = NULL;
  ARRAY_FOR_EACH (instruction, follower->instructions, follower->count) {
    if (!instruction->rules->saved_at[LR])
      continue;
    if (instruction->effects.flow == FLOW_CALL)
      return instruction->rules;
    body = body ?: instruction->rules;
  }
  return body;
}

bool frame_follow(const struct listing *listing, const struct function *function,
                  struct step *steps) {
  struct follower follower = {listing, function, &listing->instructions[function->first],
                              function->end - function->first, .steps = steps};
  follower.body = find_body(&follower);
  if (!follower.body)
    return false;
  AUTO_FREE size_t *reached = must_have(calloc(follower.count, sizeof *reached));
  follower.reached = reached;
  if (!try_start(&follower, 0, &machine_rules_at_entry))
    return false;
  /* Tables, exceptions and the like lead to the rest. It has the frame that the compiler says, or
   * else none. */
  for (size_t i = 1; i < follower.count; i++)
    if (!steps[i].before && !try_start(&follower, i, follower.instructions[i].rules) &&
        !try_start(&follower, i, &machine_rules_at_entry))
      return false;
  return true;
}

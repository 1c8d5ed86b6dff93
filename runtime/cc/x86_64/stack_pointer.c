#include "runtime/cc/x86_64/stack_pointer.h"

#include "runtime/cc/as/cfi.h"
#include "runtime/cc/x86_64/registers.h"

/* Hardening against load value injection returns by `pop REGISTER; lfence; jmp *REGISTER`. */
static void merge_return_by_jump(struct instruction *pop, const struct instruction *end) {
  if (pop->effects.stack_growth != -(long)sizeof(uint64_t) || !pop->effects.overwrites ||
      !rules_same_frame(pop->rules, &machine_rules_at_entry))
    return;
  struct instruction *jump = pop + 1;
  while (jump < end && jump->effects.is_barrier && !instruction_has_label(jump))
    jump++;
  if (jump == end || jump->effects.flow != FLOW_INDIRECT_JUMP || instruction_has_label(jump) ||
      jump->effects.names != pop->effects.overwrites)
    return;
  pop->effects = (struct effects){.flow = FLOW_RETURN};
  pop->line = jump->line;
  pop->last_line = jump->last_line;
  for (; jump > pop; jump--) {
    jump->effects = (struct effects){.flow = FLOW_TRAP};
    jump->is_glued = true;
  }
}

/* How much further the instruction lowers the stack pointer than the next one's rules say. Where
 * that cannot be told, they are believed. */
static long unstated_growth(const struct instruction *from, const struct instruction *next) {
  /* What precedes a label with another frame never goes on, as before __builtin_unreachable. */
  bool goes_on = from->effects.stack_growth || !instruction_has_label(next);
  if (!goes_on || from->is_asm)
    return 0;
  return from->effects.stack_growth - (next->rules->offset - from->rules->offset);
}

bool stack_pointer_follow(struct listing *listing, const struct function *function) {
  const struct instruction *end = &listing->instructions[function->end];
  long error = 0;
  for (struct instruction *at = &listing->instructions[function->first]; at < end; at++) {
    if (!error)
      merge_return_by_jump(at, end);
    if (error && (at->effects.flow != FLOW_NEXT || instruction_has_label(at)))
      return false;
    at->is_glued |= error != 0;
    bool is_known = at + 1 < end && at[1].part == at->part && at->effects.flow == FLOW_NEXT &&
                    at->rules->base == RSP && at[1].rules->base == RSP && !at->effects.sets_stack;
    error = is_known ? error + unstated_growth(at, at + 1) : 0;
  }
  return true;
}

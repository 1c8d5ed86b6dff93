/* Finding and dropping the entries of calls that have ended. The hooks call this, with the vector
 * registers live: see hooks/hooks.h. */
#include "runtime/lib/stacks/soft.h"

/* Our sigaltstack keeps the bounds current, but the program may not be calling ours. A stack with
 * SS_AUTODISARM reads as disabled while it is in use, so old bounds are kept. */
static void refresh_alternate_stack(void) {
  stack_t now;
  now.ss_flags = SS_DISABLE;
  if (SYSCALL(SYS_sigaltstack, 0, &now) == 0 && !(now.ss_flags & SS_DISABLE) &&
      now.ss_sp != shstk_self.signal_stack) {
    shstk_self.alternate_low = (uintptr_t)now.ss_sp;
    shstk_self.alternate_size = now.ss_size;
  }
}

bool shstk_soft_is_abandoned(uintptr_t slot, uintptr_t sp) {
  int level = stack_level(slot), present = stack_level(sp);
  return level == present ? slot < sp : level > present;
}

/* One past the oldest abandoned entry. Free entries older than that stay: an interrupted hook may
 * be about to fill one. */
static uint64_t *past_abandoned(const struct shstk_soft_stack *stack, uintptr_t sp) {
  uint64_t *past = stack->top;
  for (uint64_t *entry = past; entry < stack->base; entry++) {
    if (*entry == SHSTK_SOFT_FREE)
      continue;
    if (!shstk_soft_is_abandoned(soft_slot(entry, stack->slot_offset), sp))
      break;
    past = entry + 1;
  }
  return past;
}

uint64_t *shstk_soft_past_abandoned(const struct shstk_soft_stack *stack, uintptr_t sp) {
  uint64_t *top = stack->top;
  uint64_t *past = past_abandoned(stack, sp);
  if (past == top || on_alternate_stack(sp) ||
      on_alternate_stack(soft_slot(past - 1, stack->slot_offset)))
    return past;
  refresh_alternate_stack();
  return past_abandoned(stack, sp);
}

const uint64_t *shstk_soft_first_live(const struct shstk_soft_stack *stack, uintptr_t sp) {
  return soft_past_free(stack, shstk_soft_past_abandoned(stack, sp));
}

void shstk_soft_jump(struct shstk_soft_stack *stack, uintptr_t sp) {
  if (!stack)
    return;
  /* A jump out of a handler leaves behind the hook that the signal interrupted. */
  soft_drop_to(stack, soft_past_free(stack, past_abandoned(stack, sp)));
  stack->mismatch.pc = NULL;
}

void shstk_soft_land(uintptr_t sp) {
  shstk_soft_jump(shstk_soft_current, sp);
}

void shstk_soft_clear(struct shstk_soft_stack *stack) {
  if (stack)
    soft_drop_to(stack, stack->base);
}

/* Finding and dropping the entries of calls that have ended. The hooks call this, with the vector
 * registers live: see hooks/hooks.h. */
#include "runtime/lib/stacks/soft.h"

struct soft_stack shstk_soft_idle = {
    .shared = {.first = SOFT_NO_TOP, .limit = SOFT_NO_TOP, .flags = SHSTK_SOFT_RESHUFFLED},
    .parked_top = SOFT_NO_TOP};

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

soft_entry *shstk_soft_find_top(const struct soft_stack *stack) {
  soft_entry *top = stack->parked_top;
  while (top > stack->shared.first && !top[-1].slot)
    top--;
  while (top < stack->shared.limit && top->slot)
    top++;
  return top;
}

void shstk_soft_drop_to(struct soft_stack *stack, soft_entry *top) {
  soft_entry *entry = soft_top(stack);
  for (; entry > top; entry--) {
    soft_set_top(stack, entry);
    entry[-1].slot = 0;
  }
  soft_set_top(stack, entry);
}

void shstk_soft_keep_unwritten(struct soft_stack *stack, soft_entry *top) {
  while (top > stack->shared.first && !(--top)->slot)
    top->slot = SOFT_UNWRITTEN;
}

/* An unwritten entry that is older than all the abandoned ones stays: its gate will go on. */
static soft_entry *live_top(const struct soft_stack *stack, soft_entry *top, uintptr_t sp) {
  FOR_EACH_SOFT_ENTRY (entry, stack, top) {
    if (!soft_is_abandoned(soft_slot(entry), sp))
      break;
    top = entry;
  }
  return top;
}

soft_entry *shstk_soft_live_top(const struct soft_stack *stack, uintptr_t sp) {
  soft_entry *top = soft_top(stack), *live = live_top(stack, top, sp);
  if (live == top || on_alternate_stack(sp) || on_alternate_stack(soft_slot(live)))
    return live;
  refresh_alternate_stack();
  return live_top(stack, top, sp);
}

void shstk_soft_jump(struct soft_stack *stack, uintptr_t sp) {
  if (!stack)
    return;
  /* A jump out of a handler leaves behind the gate or the capture that the signal interrupted. */
  soft_entry *newest = soft_newest(stack, live_top(stack, soft_top(stack), sp));
  shstk_soft_drop_to(stack, newest ? newest + 1 : stack->shared.first);
  if (stack->memo.writer_sp && soft_is_abandoned(stack->memo.writer_sp, sp))
    stack->memo.writer_sp = 0;
  stack->shared.mismatch.pc = NULL;
}

void shstk_soft_catch(uintptr_t sp) {
  shstk_soft_jump(soft_current(), sp);
}

void shstk_soft_clear(struct soft_stack *stack) {
  if (stack) {
    shstk_soft_drop_to(stack, stack->shared.first);
    stack->memo.writer_sp = 0;
  }
}

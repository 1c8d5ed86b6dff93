/* Pushing an entry, where the fast path cannot. */
#include "runtime/lib/hooks/hooks.h"
#include "runtime/lib/stacks/sharers.h"

/* It is positive, for some gates compare by the sign of a difference. */
#define EVERY_CALL_IS_SLOW ((uint64_t *)INTPTR_MAX)

/* Marks the entries of one more page free. */
static void extend(struct shstk_soft_stack *stack) {
  uint64_t *ready = (uint64_t *)stack->internal[SOFT_READY];
  uint64_t *lowest = (uint64_t *)((uintptr_t)(ready - 1) & ~(PAGE_BYTES - 1));
  if (lowest < stack->floor)
    lowest = stack->floor;
  for (volatile uint64_t *entry = lowest; entry < ready; entry++)
    *entry = SHSTK_SOFT_FREE;
  signal_fence();
  stack->internal[SOFT_READY] = (uintptr_t)lowest;
}

/* Returns the stack to push on, which may be a new one. Readers take a stack that is at its floor
 * to lack newer calls, so the last entry is used only when there is no memory to grow. */
static struct shstk_soft_stack *make_room(struct shstk_soft_stack *stack) {
  ptrdiff_t left = stack->top - stack->floor;
  if (left > 0 && left <= SOFT_HEADROOM)
    stack = shstk_soft_grow(stack, left > 1);
  if ((uintptr_t)stack->top <= stack->internal[SOFT_READY] && stack->top > stack->floor)
    extend(stack);
  return stack;
}

/* The fast path pushes only above this. */
static uint64_t *fast_limit(const struct shstk_soft_stack *stack) {
  uint64_t *ready = (uint64_t *)stack->internal[SOFT_READY], *low = stack->floor + SOFT_HEADROOM;
  return stack->internal[SOFT_UNORDERED] ? EVERY_CALL_IS_SLOW : ready > low ? ready : low;
}

static void push(struct shstk_soft_stack *stack, uintptr_t slot) {
  uint64_t *top = stack->top;
  if (top == stack->floor) {
    stack->internal[SOFT_INCOMPLETE] = true;
    return;
  }
  stack->top = --top;
  signal_fence();
  top[stack->slot_offset / sizeof *top] = slot - SHSTK_SOFT_SLOT_BIAS;
  signal_fence();
  *top = arch_strip(*(const uint64_t *)slot);
}

static struct shstk_soft_stack *stack_for_entry(void) {
  const struct context *context = current_context();
  if (!shstk_soft_current && !context->soft_refused && shstk_process.started && !shstk_self.busy &&
      !shstk_self.ended && !shstk_sharers_remain())
    shstk_soft_attach();
  return shstk_soft_current == &shstk_soft_idle ? NULL : shstk_soft_current;
}

void shstk_soft_enter(uintptr_t mark, const uint8_t *pc) {
  struct shstk_soft_stack *stack = stack_for_entry();
  if (!stack)
    return;
  uintptr_t slot = mark + SHSTK_SOFT_SLOT_BIAS;
  uint64_t *live = shstk_soft_past_abandoned(stack, slot + arch_slot_depth_for_hook(pc));
  if (live > stack->top) {
    soft_note_reshuffle(stack); /* it may have been a switch of stacks, not a jump */
    soft_drop_to(stack, live);
  }
  /* While slots are out of order, the fast path could not tell that a jump has left the handler. */
  stack->internal[SOFT_UNORDERED] =
      on_alternate_stack(slot) &&
      (stack->internal[SOFT_UNORDERED] ||
       soft_slot(soft_past_free(stack, live), stack->slot_offset) <= slot);
  stack = make_room(stack);
  push(stack, slot);
  stack->limit = fast_limit(stack);
}

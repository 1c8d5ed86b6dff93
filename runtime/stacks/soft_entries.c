/* Pushing and dropping entries, where the hooks' fast paths cannot.
 *
 * This runs with the program's vector and x87 registers live. The Makefile compiles it for general
 * registers only, and this calls libc only through shstk_call_saving_vectors. So it must not copy
 * or clear a whole struct either. */
#include "runtime/stacks/soft.h"
#include "runtime/unwind/calls.h"

#define EVERY_CALL_IS_SLOW ((uint64_t *)UINTPTR_MAX)

/* Handlers nest in this order: the ordinary stack, the program's alternate one, and ours. */
static int stack_level(uintptr_t address) {
  return on_signal_stack(address)
             ? 2
             : address - shstk_self.alternate_low - 1 < shstk_self.alternate_size;
}

static bool on_alternate_stack(uintptr_t address) {
  return stack_level(address) > 0;
}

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
    if (!shstk_soft_is_abandoned(soft_slot(stack, entry), sp))
      break;
    past = entry + 1;
  }
  return past;
}

/* As past_abandoned, where no jump was seen: this may as well be a handler on a higher stack. */
static uint64_t *past_abandoned_unseen(const struct shstk_soft_stack *stack, uintptr_t sp) {
  uint64_t *top = stack->top;
  uint64_t *past = past_abandoned(stack, sp);
  if (past == top || on_alternate_stack(sp) || on_alternate_stack(soft_slot(stack, past - 1)))
    return past;
  refresh_alternate_stack();
  return past_abandoned(stack, sp);
}

static uint64_t *past_free(const struct shstk_soft_stack *stack, uint64_t *entry) {
  while (entry < stack->base && *entry == SHSTK_SOFT_FREE)
    entry++;
  return entry;
}

const uint64_t *shstk_soft_first_live(const struct shstk_soft_stack *stack, uintptr_t sp) {
  return past_free(stack, past_abandoned_unseen(stack, sp));
}

static void drop_to(struct shstk_soft_stack *stack, uint64_t *top) {
  for (volatile uint64_t *entry = stack->top; entry < top; entry++)
    *entry = SHSTK_SOFT_FREE;
  signal_fence();
  stack->top = top;
  signal_fence();
}

void shstk_soft_jump(struct shstk_soft_stack *stack, uintptr_t sp) {
  if (!stack)
    return;
  /* A jump out of a handler leaves behind the hook that the signal interrupted. */
  drop_to(stack, past_free(stack, past_abandoned(stack, sp)));
  stack->mismatch.pc = NULL;
}

void shstk_soft_land(uintptr_t sp) {
  shstk_soft_jump(shstk_soft_current, sp);
}

void shstk_soft_clear(struct shstk_soft_stack *stack) {
  if (stack)
    drop_to(stack, stack->base);
}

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
  return stack->internal[SOFT_CROSSED] ? EVERY_CALL_IS_SLOW : ready > low ? ready : low;
}

static void push(struct shstk_soft_stack *stack, uintptr_t slot) {
  uint64_t *top = stack->top;
  if (top == stack->floor) {
    stack->internal[SOFT_LOSSY] = true;
    return;
  }
  stack->top = --top;
  signal_fence();
  top[stack->slot_offset / sizeof *top] = slot - SHSTK_SOFT_SLOT_BIAS;
  signal_fence();
  *top = *(const uint64_t *)slot;
}

static struct shstk_soft_stack *stack_for_entry(void) {
  const struct context *context = current_context();
  if (!shstk_soft_current && !context->soft_refused && shstk_process.started && !shstk_self.busy &&
      !shstk_self.ended)
    shstk_soft_attach();
  return shstk_soft_current == &shstk_soft_idle ? NULL : shstk_soft_current;
}

/* A nested function calls the entry hook between `push %r10` and `pop %r10`. */
static bool is_pop_r10(const uint8_t *code) {
  return code[0] == 0x41 && code[1] == 0x5a;
}

void shstk_soft_enter(uintptr_t mark, const uint8_t *pc) {
  struct shstk_soft_stack *stack = stack_for_entry();
  if (!stack)
    return;
  uintptr_t slot = mark + SHSTK_SOFT_SLOT_BIAS + (is_pop_r10(pc) ? sizeof(void *) : 0);
  uint64_t *live = past_abandoned_unseen(stack, slot + sizeof(void *));
  if (live > stack->top) {
    soft_note_reshuffle(stack); /* it may have been a switch of stacks, not a jump */
    drop_to(stack, live);
  }
  /* While slots are out of order, the fast path could not tell that a jump has left the handler. */
  stack->internal[SOFT_CROSSED] =
      on_alternate_stack(slot) &&
      (stack->internal[SOFT_CROSSED] || soft_slot(stack, past_free(stack, live)) <= slot);
  stack = make_room(stack);
  push(stack, slot);
  stack->limit = fast_limit(stack);
}

static uint64_t *find_entry(const struct shstk_soft_stack *stack, uintptr_t slot) {
  for (uint64_t *entry = stack->top; entry < stack->base; entry++) {
    if (*entry == SHSTK_SOFT_FREE)
      continue;
    if (soft_slot(stack, entry) == slot)
      return entry;
    if (soft_slot(stack, entry) > slot && !stack->internal[SOFT_CROSSED])
      break;
  }
  return NULL;
}

/* Returns whether to stop. Where nothing was overwritten, `entry` is dropped if it is not null. */
static bool judge(struct shstk_soft_stack *stack, const uint8_t *pc, uintptr_t slot,
                  uint64_t *entry, uint64_t expected) {
  struct wrong_return wrong;
  wrong.mismatch.pc = (void *)pc;
  wrong.mismatch.slot = (void *)slot;
  wrong.mismatch.expected = (void *)expected;
  wrong.mismatch.found = *(void **)slot;
  wrong.misplaced = !entry;
  /* Some sound code has an exit hook and no entry hook. This much takes little of its stack. */
  wrong.innocent = !entry && shstk_is_return_address((uintptr_t)wrong.mismatch.found);
  if (!wrong.innocent && shstk_soft_judge(&wrong))
    return true;
  /* A program that goes on to a wrong address keeps the entry, as evidence. */
  if (wrong.innocent && entry)
    drop_to(stack, entry + 1);
  stack->internal[SOFT_LOSSY] |= wrong.innocent;
  return false;
}

bool shstk_soft_exit(uintptr_t mark, const uint8_t *pc) {
  struct shstk_soft_stack *stack = shstk_soft_current;
  if (!stack)
    return false;
  uintptr_t slot = mark + SHSTK_SOFT_SLOT_BIAS;
  uint64_t *entry = find_entry(stack, slot);
  uint64_t *newest = past_free(stack, stack->top);
  if (!entry)
    return !stack->internal[SOFT_LOSSY] && newest < stack->base &&
           judge(stack, pc, slot, NULL, *newest);
  if (entry != newest)
    soft_note_reshuffle(stack);
  drop_to(stack, entry);
  if (*entry != *(const uint64_t *)slot)
    return judge(stack, pc, slot, entry, *entry);
  drop_to(stack, entry + 1);
  return false;
}

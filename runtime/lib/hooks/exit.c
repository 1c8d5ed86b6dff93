/* Checking and popping an entry, where the fast path cannot. */
#include "runtime/lib/hooks/hooks.h"
#include "runtime/lib/unwind/calls.h"

static uint64_t *find_entry(const struct shstk_soft_stack *stack, uintptr_t slot) {
  for (uint64_t *entry = stack->top; entry < stack->base; entry++) {
    if (*entry == SHSTK_SOFT_FREE)
      continue;
    if (soft_slot(entry, stack->slot_offset) == slot)
      return entry;
    if (soft_slot(entry, stack->slot_offset) > slot && !stack->internal[SOFT_UNORDERED])
      break;
  }
  return NULL;
}

/* Returns whether to stop. Where nothing was overwritten, `entry` is dropped if it is not null. */
static bool must_stop(struct shstk_soft_stack *stack, const uint8_t *pc, uintptr_t slot,
                      uint64_t *entry, uint64_t expected) {
  struct wrong_return wrong;
  wrong.mismatch.pc = (void *)pc;
  wrong.mismatch.slot = (void *)slot;
  wrong.mismatch.expected = (void *)expected;
  wrong.mismatch.found = *(void **)slot;
  wrong.misplaced = !entry;
  /* A function that began before its module could record has no entry.
   * This much takes little of its stack. */
  wrong.harmless = !entry && shstk_is_return_address(address_found(&wrong));
  if (!wrong.harmless && shstk_soft_must_stop(&wrong))
    return true;
  /* A program that goes on to a wrong address keeps the entry, as evidence. */
  if (wrong.harmless && entry)
    soft_drop_to(stack, entry + 1);
  stack->internal[SOFT_INCOMPLETE] |= wrong.harmless;
  return false;
}

bool shstk_soft_exit(uintptr_t mark, const uint8_t *pc) {
  struct shstk_soft_stack *stack = shstk_soft_current;
  if (!stack)
    return false;
  uintptr_t slot = mark + SHSTK_SOFT_SLOT_BIAS;
  uint64_t *entry = find_entry(stack, slot);
  uint64_t *newest = soft_past_free(stack, stack->top);
  if (!entry)
    return !stack->internal[SOFT_INCOMPLETE] && newest < stack->base &&
           must_stop(stack, pc, slot, NULL, *newest);
  if (entry != newest)
    soft_note_reshuffle(stack);
  soft_drop_to(stack, entry);
  if (*entry != arch_strip(*(const uint64_t *)slot))
    return must_stop(stack, pc, slot, entry, *entry);
  soft_drop_to(stack, entry + 1);
  return false;
}

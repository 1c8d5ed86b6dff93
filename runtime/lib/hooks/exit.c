/* Checking and popping an entry, where a gate cannot. */
#include "runtime/lib/hooks/hooks.h"
#include "runtime/lib/unwind/calls.h"

/* Returns whether to stop. Where nothing was overwritten, `entry` is dropped if it is not null. */
static bool must_stop(struct soft_stack *stack, const uint8_t *pc, uintptr_t slot,
                      soft_entry *entry, uint64_t expected) {
  struct wrong_return wrong;
  wrong.mismatch.pc = (void *)pc;
  wrong.mismatch.slot = (void *)slot;
  wrong.mismatch.expected = (void *)expected;
  wrong.mismatch.found = *(void **)slot;
  wrong.misplaced = !entry;
  /* A function that began before its module could record has no entry. This test for one takes
   * little of its stack. */
  wrong.harmless = !entry && shstk_is_return_address(address_found(&wrong));
  if (!wrong.harmless && shstk_soft_must_stop(&wrong))
    return true;
  /* A program that goes on to a wrong address keeps the entry, as evidence. */
  if (wrong.harmless && entry)
    shstk_soft_drop_to(stack, entry);
  stack->is_incomplete |= wrong.harmless;
  return false;
}

bool shstk_soft_exit(uintptr_t slot, const uint8_t *pc) {
  struct soft_stack *stack = soft_current();
  if (!stack)
    return false;
  soft_entry *top = soft_top(stack);
  soft_set_top(stack, top); /* It may have pointed into a stack that has moved. */
  soft_entry *entry = soft_find_entry(stack, top, slot), *newest = soft_newest(stack, top);
  if (!entry)
    return !stack->is_incomplete && newest &&
           must_stop(stack, pc, slot, NULL, newest->return_address);
  if (entry != newest)
    soft_note_reshuffle(stack);
  shstk_soft_drop_to(stack, entry + 1);
  if (entry->return_address != arch_strip(*(const uint64_t *)slot))
    return must_stop(stack, pc, slot, entry, entry->return_address);
  shstk_soft_drop_to(stack, entry);
  return false;
}

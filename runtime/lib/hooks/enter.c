/* Pushing an entry, where a gate cannot. */
#include "runtime/lib/hooks/hooks.h"
#include "runtime/lib/stacks/sharers.h"

static struct soft_stack *stack_for_entry(void) {
  /* The loader runs ifunc resolvers before it fills in thread-local storage. */
  if (!shstk_soft_top)
    shstk_soft_top = SOFT_NO_TOP;
  const struct context *context = current_context();
  if (!shstk_soft_stack && !context->soft_refused && shstk_process.started && !shstk_self.busy &&
      !shstk_self.ended && !shstk_sharers_remain())
    shstk_soft_attach();
  return soft_current();
}

/* Returns the new top. */
static soft_entry *drop_dead_entries(struct soft_stack *stack, uintptr_t slot, uint64_t address,
                                     uintptr_t cfa) {
  soft_entry *top = soft_top(stack);
  /* On x86-64 a gate writes its entry before it compares it with the one before. */
  if (top[-1].slot == slot && top[-1].return_address == address)
    shstk_soft_drop_to(stack, --top);
  soft_entry *live = shstk_soft_live_top(stack, cfa);
  if (live < top) {
    soft_note_reshuffle(stack); /* It may have been a switch of stacks, and not a jump. */
    shstk_soft_drop_to(stack, live);
  }
  shstk_soft_keep_unwritten(stack, live);
  return live;
}

static bool is_out_of_order(const struct soft_stack *stack, const soft_entry *top, uintptr_t slot) {
  const soft_entry *older = soft_newest(stack, top);
  return older && on_alternate_stack(slot) &&
         (soft_is_out_of_order(older) || soft_slot(older) <= slot);
}

/* Returns the stack to push on, which may be a new one, or null if there is no room. */
static struct soft_stack *make_room(struct soft_stack *stack) {
  if (soft_top(stack) < stack->shared.limit || shstk_soft_extend(stack))
    return stack;
  shstk_soft_grow(stack);
  if (soft_current() != stack)
    return make_room(soft_current());
  stack->shared.flags |= SHSTK_SOFT_OVERFLOWED;
  stack->is_incomplete = true;
  return NULL;
}

void shstk_soft_enter(uintptr_t slot, const uint8_t *pc) {
  struct soft_stack *stack = stack_for_entry();
  if (!stack)
    return;
  uint64_t address = arch_strip(*(const uint64_t *)slot);
  soft_entry *top = drop_dead_entries(stack, slot, address, slot + arch_slot_depth_for_hook(pc));
  uint64_t word = is_out_of_order(stack, top, slot) ? slot | SOFT_OUT_OF_ORDER : slot;
  if (!(stack = make_room(stack)))
    return;
  top = soft_top(stack);
  soft_set_top(stack, top + 1);
  top->return_address = address;
  signal_fence();
  top->slot = word;
}

/* The software shadow stack. The hooks push and pop its entries.
 *
 * A signal can come at any instruction, and its handler uses the same stack. So an entry is pushed
 * by moving `top` first and writing its address last, and popped by freeing its address first.
 * Every entry below `top` is free. Whatever a handler finds is then either whole or free. */
#ifndef RUNTIME_LIB_STACKS_SOFT_H
#define RUNTIME_LIB_STACKS_SOFT_H

#include "runtime/lib/stacks/thread.h"

/* The stack's `internal` words. */
enum soft_word {
  SOFT_READY,     /* the lowest entry that has been marked free; pages below it are untouched */
  SOFT_UNORDERED, /* a handler on an alternate stack has pushed slots that lie above older ones */
  SOFT_RESHUFFLED = SHSTK_SOFT_RESHUFFLED,
  SOFT_INCOMPLETE, /* a live function may lack its entry, for that reason or another */
  SOFT_OLDER,      /* the smaller stack that this one has replaced */
};

/* A stack starts as one page, and moves to a larger one when it has only this many entries left. */
#define SOFT_HEADROOM 48

/* The size of one that should not have to move, since that takes system calls, which the program
 * may forbid. It holds 65,000 calls. */
#define SOFT_ROOMY_BYTES ((size_t)1 << 20)

/* Stands in during a switch, and records nothing. A handler could then be on either ordinary stack,
 * and a stack that it mapped would be lost to the landing. */
extern struct shstk_soft_stack shstk_soft_idle __attribute__((visibility("hidden")));

/* Makes an empty stack in `size` bytes from the pool. */
struct shstk_soft_stack *shstk_soft_lay_out(void *memory, size_t size);

/* Takes a stack's magic number away, so that no reader takes it for a live one. */
void shstk_soft_retire(struct shstk_soft_stack *stack);

/* Frees a stack, which may be null. */
void shstk_soft_stack_close(struct shstk_soft_stack *stack);

/* Takes a context's stack from it, unless it has none. The context must not be running elsewhere.
 */
void shstk_soft_detach(struct context *context);

/* The address of the return slot that goes with an entry. */
static inline uintptr_t soft_slot(const uint64_t *entry, size_t slot_offset) {
  return *(const uint64_t *)((const char *)entry + slot_offset) + SHSTK_SOFT_SLOT_BIAS;
}

static inline void soft_note_reshuffle(struct shstk_soft_stack *stack) {
  stack->internal[SOFT_RESHUFFLED] = stack->internal[SOFT_INCOMPLETE] = true;
  stack->home_low = stack->home_high = 0;
}

/* Whether it is plain that no entry from `top` on was abandoned, for code that runs at `sp`. */
static inline bool soft_top_is_live(const struct shstk_soft_stack *stack, const uint64_t *top,
                                    uintptr_t sp) {
  return soft_slot(top, stack->slot_offset) >= sp && *top != SHSTK_SOFT_FREE &&
         !stack->internal[SOFT_UNORDERED];
}

/* Handlers nest in this order: the ordinary stack, the program's alternate one, and ours. */
static inline int stack_level(uintptr_t address) {
  return on_signal_stack(address)
             ? 2
             : stack_holds(shstk_self.alternate_low, shstk_self.alternate_size, address);
}

static inline bool on_alternate_stack(uintptr_t address) {
  return stack_level(address) > 0;
}

static inline uint64_t *soft_past_free(const struct shstk_soft_stack *stack, uint64_t *entry) {
  while (entry < stack->base && *entry == SHSTK_SOFT_FREE)
    entry++;
  return entry;
}

/* Pops all the entries that are newer than `top`. */
static inline void soft_drop_to(struct shstk_soft_stack *stack, uint64_t *top) {
  for (volatile uint64_t *entry = stack->top; entry < top; entry++)
    *entry = SHSTK_SOFT_FREE;
  signal_fence();
  stack->top = top;
  signal_fence();
}

/* Whether code that runs at `sp` has left the call that has this slot behind. */
bool shstk_soft_is_abandoned(uintptr_t slot, uintptr_t sp);

/* One past the oldest entry that code running at `sp` has left behind. It allows for a handler on a
 * higher stack, so no jump need have been seen. */
uint64_t *shstk_soft_past_abandoned(const struct shstk_soft_stack *stack, uintptr_t sp);

/* The same, and past any free entries too. */
const uint64_t *shstk_soft_first_live(const struct shstk_soft_stack *stack, uintptr_t sp);

/* Drops the entries that a jump to `sp` abandons. `stack` may be null. */
void shstk_soft_jump(struct shstk_soft_stack *stack, uintptr_t sp);

/* Drops every entry. `stack` may be null. */
void shstk_soft_clear(struct shstk_soft_stack *stack);

#endif

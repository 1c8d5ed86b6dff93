/* The software shadow stack: an array of (return address, slot) pairs that grows up.
 *
 * Gates know only shstk_soft_top, which lies in thread-local storage for speed. An overflow of a
 * thread's stack can run on into that storage, so the entries also tell their own number: every
 * `slot` past the newest is 0. Readers of cores go by that.
 *
 * A signal can come at any instruction, and its handler uses the same stack. So a push moves the
 * top first and writes `slot` last, and a pop clears `slot` first. A handler that finds a cleared
 * entry under the top knows that a gate was interrupted. It makes that entry SOFT_UNWRITTEN, so
 * that the entries do not seem to end there, and pushes its own above it.
 *
 * A push also compares its slot with that of the entry before, as signed numbers. Unless the older
 * slot is higher, a jump has left dead entries behind, and the entry hook drops them. */
#ifndef RUNTIME_LIB_STACKS_SOFT_H
#define RUNTIME_LIB_STACKS_SOFT_H

#include "runtime/lib/stacks/thread.h"
#include "runtime/lib/sys/soft_state.h"

typedef struct shstk_soft_entry soft_entry;

/* In `slot`: the entry is a handler's, on an alternate stack that lies above older slots. The word
 * is then negative, so the next push goes to the hook, which can tell if a jump has left the
 * handler. */
#define SOFT_OUT_OF_ORDER (UINT64_C(3) << 62)
#define SOFT_UNWRITTEN SOFT_OUT_OF_ORDER

/* The last trace that was captured. trace/memo.h explains it. */
struct soft_memo {
  const soft_entry *last_entry; /* the last capture's caller had this entry, and these registers */
  uintptr_t last_pc, last_sp;
  uintptr_t writer_sp; /* of the capture that is changing the memo, or 0 */
  unsigned captures_to_skip;
};

/* The memo's arrays follow this, then an entry that matches nothing, and then the others. */
struct soft_stack {
  struct shstk_soft_stack shared;
  uintptr_t home_low, home_high;
  soft_entry *parked_top;   /* while no thread is on this stack */
  struct soft_stack *older; /* the smaller stack that this one has replaced */
  bool is_incomplete;       /* a live function may lack its entry */
  struct soft_memo memo;
};

/* The size of one that should not have to move, since that takes system calls, which the program
 * may forbid. It holds 63,000 calls. */
#define SOFT_ROOMY_BYTES ((size_t)1 << 20)

/* Stands in during a switch, and records nothing. A handler could then be on either ordinary stack,
 * and a stack that it mapped would be lost to the landing. */
extern struct soft_stack shstk_soft_idle __attribute__((visibility("hidden")));

/* Makes an empty stack in `size` bytes from the pool. */
struct soft_stack *shstk_soft_lay_out(void *memory, size_t size);

/* Clears one more page of entries. Returns false if the stack has no more. */
bool shstk_soft_extend(struct soft_stack *stack);

/* Frees a stack, which may be null. */
void shstk_soft_stack_close(struct soft_stack *stack);

/* Puts the thread on another stack, which may be null or the idle one. */
void shstk_soft_switch(struct soft_stack *stack);

/* Takes a context's stack from it, unless it has none. The context must not be running elsewhere.
 */
void shstk_soft_detach(struct context *context);

/* The stack that the thread is on, if it has one that can be changed. */
static inline struct soft_stack *soft_current(void) {
  return shstk_soft_stack == &shstk_soft_idle ? NULL : shstk_soft_stack;
}

/* The address of an entry's slot, or 0 if the entry is still being written. */
static inline uintptr_t soft_slot(const soft_entry *entry) {
  return SHSTK_SOFT_SLOT(entry->slot);
}

static inline bool soft_is_out_of_order(const soft_entry *entry) {
  return (int64_t)entry->slot < 0;
}

static inline bool soft_holds_top(const struct soft_stack *stack, const soft_entry *top) {
  return top >= stack->shared.first && top <= stack->shared.limit;
}

/* Counts the entries of a stack into which shstk_soft_top does not point. */
soft_entry *shstk_soft_find_top(const struct soft_stack *stack);

/* Just past the newest entry. */
static inline soft_entry *soft_top(const struct soft_stack *stack) {
  soft_entry *top = shstk_soft_top;
  return soft_holds_top(stack, top) ? top : shstk_soft_find_top(stack);
}

static inline void soft_set_top(struct soft_stack *stack, soft_entry *top) {
  signal_fence();
  stack->parked_top = top;
  if (stack == shstk_soft_stack)
    shstk_soft_top = top;
  signal_fence();
}

/* The newest entry under `top` that has been written, or null. */
static inline soft_entry *soft_newest(const struct soft_stack *stack, const soft_entry *top) {
  while (top > stack->shared.first)
    if (soft_slot(--top))
      return (soft_entry *)top;
  return NULL;
}

#define FOR_EACH_SOFT_ENTRY(entry, stack, top)                                                     \
  for (soft_entry * (entry) = soft_newest(stack, top); (entry); (entry) = soft_newest(stack, entry))

/* The entry under `top` that has this slot, or null. */
static inline soft_entry *soft_find_entry(const struct soft_stack *stack, const soft_entry *top,
                                          uintptr_t slot) {
  FOR_EACH_SOFT_ENTRY (entry, stack, top) {
    if (soft_slot(entry) == slot)
      return entry;
    if (soft_slot(entry) > slot && !soft_is_out_of_order(entry))
      break;
  }
  return NULL;
}

static inline void soft_note_reshuffle(struct soft_stack *stack) {
  stack->shared.flags |= SHSTK_SOFT_RESHUFFLED;
  stack->is_incomplete = true;
  stack->home_low = stack->home_high = 0;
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

/* Whether an entry at this slot is sure to be that of the call that is there now. It may be another
 * call's once calls have lost their entries, as when coroutines take turns on one stack. So may any
 * on a fiber's stack, for the fiber may have run on in another thread meanwhile. */
static inline bool soft_is_sure_at(const struct soft_stack *stack, uintptr_t slot) {
  return (slot >= stack->home_low && slot < stack->home_high) ||
         (!(stack->shared.flags & SHSTK_SOFT_RESHUFFLED) && on_alternate_stack(slot));
}

/* Pops every entry from `top` on. */
void shstk_soft_drop_to(struct soft_stack *stack, soft_entry *top);

/* Makes the cleared entries just under `top` SOFT_UNWRITTEN. */
void shstk_soft_keep_unwritten(struct soft_stack *stack, soft_entry *top);

/* Whether code that runs at `sp` has left the call that has this slot behind. */
ALWAYS_INLINE bool soft_is_abandoned(uintptr_t slot, uintptr_t sp) {
  if (!shstk_self.signal_stack && !shstk_self.alternate_size)
    return slot < sp;
  int level = stack_level(slot), present = stack_level(sp);
  return level == present ? slot < sp : level > present;
}

/* Where the top would be without the entries that code running at `sp` has left behind. It allows
 * for a handler on a higher stack, so no jump need have been seen. */
soft_entry *shstk_soft_live_top(const struct soft_stack *stack, uintptr_t sp);

/* Drops the entries that a jump to `sp` abandons. `stack` may be null. */
void shstk_soft_jump(struct soft_stack *stack, uintptr_t sp);

/* Drops every entry. `stack` may be null. */
void shstk_soft_clear(struct soft_stack *stack);

#endif

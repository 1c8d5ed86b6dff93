/* The software shadow stack. hooks/ has the fast paths; this is all that they leave over.
 *
 * A signal can come at any instruction, and its handler uses the same stack. So an entry is pushed
 * by moving `top` first and writing its address last, and popped by freeing its address first.
 * Every entry below `top` is free. Whatever a handler finds is then either whole or free. */
#ifndef SHSTK_STACKS_SOFT_H
#define SHSTK_STACKS_SOFT_H

#include "runtime/stacks/thread.h"

/* The stack's `internal` words. */
enum soft_word {
  SOFT_READY,   /* the lowest entry that has been marked free; pages below it are untouched */
  SOFT_CROSSED, /* a handler on an alternate stack has pushed slots that lie above older ones */
  SOFT_RESHUFFLED = SHSTK_SOFT_RESHUFFLED,
  SOFT_LOSSY, /* a live function may lack its entry, for that reason or another */
  SOFT_OLDER, /* the smaller stack that this one has replaced */
};

/* A stack starts as one page, and moves to a larger one when it has only this many entries left. */
#define SOFT_HEADROOM 48

/* Stands in during a switch, and records nothing. A handler could then be on either ordinary stack,
 * and a stack that it mapped would be lost to the landing. */
extern struct shstk_soft_stack shstk_soft_idle __attribute__((visibility("hidden")));

/* Gives the current context a stack, if it can have one. */
void shstk_soft_attach(void);

/* Moves the current stack to a larger one, if there is memory. Returns the current stack. */
struct shstk_soft_stack *shstk_soft_grow(struct shstk_soft_stack *old, bool can_wait);

/* Frees a stack, which may be null. */
void shstk_soft_stack_close(struct shstk_soft_stack *stack);

static inline uintptr_t soft_slot(const struct shstk_soft_stack *stack, const uint64_t *entry) {
  return *(const uint64_t *)((const char *)entry + stack->slot_offset) + SHSTK_SOFT_SLOT_BIAS;
}

static inline void soft_note_reshuffle(struct shstk_soft_stack *stack) {
  stack->internal[SOFT_RESHUFFLED] = stack->internal[SOFT_LOSSY] = true;
}

/* Whether it is plain that no entry from `top` on was abandoned, for code that runs at `sp`. */
static inline bool soft_is_settled(const struct shstk_soft_stack *stack, const uint64_t *top,
                                   uintptr_t sp) {
  return soft_slot(stack, top) >= sp && *top != SHSTK_SOFT_FREE && !stack->internal[SOFT_CROSSED];
}

/* Whether code that runs at `sp` has left the call that has this slot behind. */
bool shstk_soft_is_abandoned(uintptr_t slot, uintptr_t sp);

/* Passes over the entries that code running at `sp` has left behind. */
const uint64_t *shstk_soft_first_live(const struct shstk_soft_stack *stack, uintptr_t sp);

/* Drops the entries that a jump to `sp` abandons. `stack` may be null. */
void shstk_soft_jump(struct shstk_soft_stack *stack, uintptr_t sp);

/* The same for the current stack, for hooks/exception.c. */
EXPORTED void shstk_soft_land(uintptr_t sp);

/* Drops every entry. `stack` may be null. */
void shstk_soft_clear(struct shstk_soft_stack *stack);

/* The hooks' slow paths. `mark` is what the second array holds, and `pc` the hook's return address.
 * They use no vector or x87 register. Exit returns true if the hook must raise SIGABRT. */
void shstk_soft_enter(uintptr_t mark, const uint8_t *pc);
bool shstk_soft_exit(uintptr_t mark, const uint8_t *pc);

/* Room for x87, SSE, AVX and the three parts of AVX-512, as XSAVE writes them. */
struct vector_state {
  _Alignas(64) char bytes[2688];
};

/* Calls a function with the vector and x87 state saved around it. */
bool shstk_call_saving_vectors(bool (*function)(void *), void *argument, struct vector_state *room);

struct wrong_return {
  struct shstk_mismatch mismatch;
  bool misplaced; /* no entry has this slot; `expected` is the newest one's address */
  bool innocent;  /* the verdict: nothing was overwritten */
};

/* Decides whether a wrong return stops the program, and if so prepares for that. */
bool shstk_soft_judge(struct wrong_return *wrong);

#endif

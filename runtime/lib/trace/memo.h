/* A software stack's memo of the last trace, which spares most captures their walk.
 *
 * While a call is under way, its callers cannot change. So once a capture has walked from an entry
 * to the outermost frame, through whatever holes, the frames that it found hold for as long as that
 * entry lives. The memo keeps them in one array that ends with the outermost, and for each entry
 * the number of frames from its own to that end. The entry is then tagged, by taking 1 from its
 * `slot`. A gate that reuses the entry writes a new `slot`, and so takes the tag away at no cost.
 *
 * A capture therefore walks only the calls that were made since the last one. It puts their frames
 * in front of those of the first tagged entry that it meets, and copies the lot. */
#ifndef RUNTIME_LIB_TRACE_MEMO_H
#define RUNTIME_LIB_TRACE_MEMO_H

#include "runtime/lib/stacks/soft.h"

/* The length of an entry that has no place in the memo. */
#define MEMO_NO_LENGTH UINT16_MAX

static inline bool memo_is_tagged(const soft_entry *entry) {
  return entry->slot % 2;
}

/* How many entries the memo can serve. The rest of its room is for frames. */
static inline size_t memo_depth(const struct soft_stack *stack) {
  return (size_t)((const char *)(stack->shared.first - 1) - (const char *)stack) /
         sizeof(soft_entry);
}

static inline void **memo_start(const struct soft_stack *stack) {
  return (void **)(stack + 1);
}

static inline void **memo_end(const struct soft_stack *stack) {
  return (void **)((uint16_t *)(stack->shared.first - 1) - memo_depth(stack));
}

static inline uint16_t *memo_length(const struct soft_stack *stack, const soft_entry *entry) {
  return (uint16_t *)memo_end(stack) + (entry - stack->shared.first);
}

/* The frames of a tagged entry, from its own return address on. */
static inline void **memo_frames(const struct soft_stack *stack, const soft_entry *entry) {
  return memo_end(stack) - *memo_length(stack, entry);
}

#endif

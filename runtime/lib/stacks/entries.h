/* A run of entries on a shadow stack of either kind. */
#ifndef RUNTIME_LIB_STACKS_ENTRIES_H
#define RUNTIME_LIB_STACKS_ENTRIES_H

#include "runtime/lib/arch/arch.h"

/* The entries [next, end) of a shadow stack, innermost first. */
struct entries {
  const uint64_t *next, *end;
  size_t slot_offset; /* in bytes for a software stack, else 0 */
};

/* A signal token leads to the pointer from before the signal. A free software entry leads nowhere.
 */
static inline const uint64_t *past_token(const uint64_t *token, const uint64_t *end) {
  const uint64_t *before = arch_token_target(token);
  return before > token && before <= end && (uintptr_t)before % 8 == 0 ? before : token + 1;
}

/* Takes the next return address, passing over tokens and free entries. Returns null at the end. */
static inline const uint64_t *shstk_entries_take(struct entries *entries) {
  while (entries->next < entries->end && arch_is_token(entries->next))
    entries->next = past_token(entries->next, entries->end);
  return entries->next < entries->end ? entries->next++ : NULL;
}

/* Passes over a hardware stack's entries up to the innermost signal's token, and that too. */
static inline bool entries_leave_handler(struct entries *entries) {
  while (entries->next < entries->end && !arch_is_token(entries->next))
    entries->next++;
  if (entries->next == entries->end)
    return false;
  entries->next = past_token(entries->next, entries->end);
  return true;
}

#endif

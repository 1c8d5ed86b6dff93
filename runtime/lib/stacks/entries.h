/* The entries of the calling thread's hardware shadow stack. All of it is safe in a handler. */
#ifndef RUNTIME_LIB_STACKS_ENTRIES_H
#define RUNTIME_LIB_STACKS_ENTRIES_H

#include "runtime/lib/arch/arch.h"

/* The entries [next, end) of a shadow stack, innermost first. */
struct entries {
  const uint64_t *next, *end;
};

/* A signal token leads to the pointer from before the signal. */
static inline const uint64_t *past_token(const uint64_t *token, const uint64_t *end) {
  const uint64_t *before = arch_token_target(token);
  return before > token && before <= end && (uintptr_t)before % 8 == 0 ? before : token + 1;
}

/* Takes the next return address, passing over tokens. Returns null at the end. */
static inline const uint64_t *shstk_entries_take(struct entries *entries) {
  while (entries->next < entries->end && arch_is_token(entries->next))
    entries->next = past_token(entries->next, entries->end);
  return entries->next < entries->end ? entries->next++ : NULL;
}

/* Passes over the entries up to the innermost signal's token, and that too. */
static inline bool entries_leave_handler(struct entries *entries) {
  while (entries->next < entries->end && !arch_is_token(entries->next))
    entries->next++;
  if (entries->next == entries->end)
    return false;
  entries->next = past_token(entries->next, entries->end);
  return true;
}

/* The entries of the callers of a function under way, which returns to `pc`. That entry is left
 * out. Returns false if there is no shadow stack. */
bool shstk_entries_above(uintptr_t pc, struct entries *entries);

/* The entries of the code that the innermost signal interrupted. */
bool shstk_entries_interrupted(struct entries *entries);

#endif

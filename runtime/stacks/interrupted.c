#include "runtime/stacks/interrupted.h"

#include "runtime/stacks/soft.h"
#include "runtime/unwind/hooks.h"

/* `slot` holds a handler's return address. Moves it to the slot of the function that was
 * interrupted, and returns true, if that function lacks its entry among `older`. */
static bool find_unrecorded(uintptr_t *slot, struct entries older) {
  struct walk walk = walk_from_context(arch_context_above(*slot));
  shstk_soft_leave_hook(&walk);
  if (!shstk_soft_in_inline_module(walk.pc) || shstk_walk_step(&walk) != STEP_RETURN)
    return false;
  *slot = walk_slot(&walk);
  const uint64_t *newest = shstk_entries_take(&older);
  return !newest || soft_slot(newest, older.slot_offset) != *slot;
}

size_t shstk_soft_copy_across_signals(struct entries entries, void **frames, size_t max) {
  size_t count = 0;
  for (const uint64_t *entry; count < max && (entry = shstk_entries_take(&entries));) {
    frames[count++] = (void *)*entry;
    uintptr_t slot = soft_slot(entry, entries.slot_offset);
    /* The interrupted function may itself be a handler. */
    while (count < max && (uintptr_t)frames[count - 1] == shstk_process.restorer &&
           shstk_readable(slot) && *(const uintptr_t *)slot == shstk_process.restorer &&
           find_unrecorded(&slot, entries))
      frames[count++] = *(void *const *)slot;
  }
  return count;
}

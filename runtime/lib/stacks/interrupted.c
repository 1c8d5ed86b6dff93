#include "runtime/lib/stacks/interrupted.h"

#include "runtime/lib/stacks/soft.h"
#include "runtime/lib/unwind/hooks.h"

#define MOST_STEPS_TO_A_HANDLER 1024

/* The stack pointer that a handler will return with, given its slot; or 0. Where a function picks
 * its own slot, it takes a walk to tell. */
static uintptr_t sp_after_handler(uintptr_t slot) {
  if (!shstk_readable(slot) || arch_strip(*(const uintptr_t *)slot) != shstk_process.restorer)
    return 0;
  if (ARCH_PUSHED_BY_CALL)
    return slot + ARCH_PUSHED_BY_CALL;
  struct walk walk = walk_from_here();
  for (int i = 0; i < MOST_STEPS_TO_A_HANDLER && step_moved(shstk_walk_step(&walk)); i++)
    if (walk_slot(&walk) == slot)
      return walk.sp;
  return 0;
}

/* The walk is at a signal trampoline. Moves it to the caller of the function that was interrupted,
 * and returns true, if that function lacks its entry among `older`. */
static bool find_unrecorded(struct walk *walk, struct entries older) {
  *walk = walk_from_context((const ucontext_t *)(walk->sp + ARCH_SIGNAL_CONTEXT));
  shstk_soft_leave_hook(walk);
  if (!shstk_soft_in_inline_module(walk->pc) || shstk_walk_step(walk) != STEP_RETURN)
    return false;
  const uint64_t *newest = shstk_entries_take(&older);
  return !newest || soft_slot(newest, older.slot_offset) != walk_slot(walk);
}

size_t shstk_soft_copy_across_signals(struct entries entries, void **frames, size_t max) {
  size_t count = 0;
  for (const uint64_t *entry; count < max && (entry = shstk_entries_take(&entries));) {
    frames[count++] = (void *)*entry;
    if (*entry != shstk_process.restorer)
      continue;
    struct walk walk = {*entry, .sp = sp_after_handler(soft_slot(entry, entries.slot_offset))};
    /* The interrupted function may itself be a handler. */
    while (count < max && walk.sp && walk.pc == shstk_process.restorer &&
           find_unrecorded(&walk, entries))
      frames[count++] = (void *)walk.pc;
  }
  return count;
}

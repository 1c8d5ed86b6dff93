#include "runtime/lib/trace/trace.h"

#include "runtime/lib/stacks/thread.h"
#include "runtime/lib/trace/hardware.h"
#include "runtime/lib/trace/software.h"
#include "runtime/lib/unwind/hooks.h"

static size_t live_entries(struct walk walk, struct entries entries, bool *gaps, void **frames,
                           size_t max) {
  return entries.slot_offset ? shstk_soft_live_entries(walk, entries, gaps, frames, max)
                             : shstk_hardware_live_entries(walk, entries, frames, max);
}

/* Walks out of the runtime's own frames. */
static bool walk_to(struct walk *walk, struct caller caller) {
  while (walk->sp < caller.sp)
    if (shstk_walk_step(walk) != STEP_RETURN)
      return false;
  return walk->pc == caller.pc;
}

/* Whether the frames are the first of the entries, with none left out. */
static bool are_all_there(void *const *frames, size_t count, size_t max, struct entries entries) {
  for (size_t i = 0; i < count; i++) {
    const uint64_t *entry = shstk_entries_take(&entries);
    if (!entry || *entry != (uintptr_t)frames[i])
      return false;
  }
  return count == max || !shstk_entries_take(&entries);
}

size_t shstk_trace_from(struct caller caller, void **frames, size_t max) {
  size_t count = shstk_capture_from(caller, frames, max);
  struct entries entries;
  if (count < 2 || (arch_shadow_sp() && !shstk_process.jumps_unseen) ||
      !shstk_entries_above(caller, &entries) ||
      (entries.slot_offset && shstk_soft_holes_are_known(caller, entries, max, false)))
    return count;
  struct walk walk = walk_from_here();
  if (!walk_to(&walk, caller))
    return count;
  count = live_entries(walk, entries, NULL, frames + 1, max - 1);
  if (entries.slot_offset && are_all_there(frames + 1, count, max - 1, entries))
    shstk_soft_holes_are_known(caller, entries, max, true);
  return 1 + count;
}

size_t shstk_trace_interrupted(const ucontext_t *context, bool *gaps, void **frames, size_t max) {
  if (max == 0)
    return 0;
  struct walk walk = walk_from_context(context);
  bool hooked = shstk_soft_current && shstk_soft_in_hook(walk.pc) && shstk_soft_leave_hook(&walk);
  frames[0] = (void *)walk.pc;
  struct entries entries;
  if (!shstk_entries_interrupted(context, &entries))
    return 1;
  if (hooked && !entries.slot_offset)
    shstk_entries_take(&entries);
  return 1 + live_entries(walk, entries, gaps ? gaps + 1 : NULL, frames + 1, max - 1);
}

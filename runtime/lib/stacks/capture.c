#include "runtime/lib/stacks/capture.h"

#include "runtime/lib/stacks/interrupted.h"
#include "runtime/lib/stacks/soft.h"
#include "runtime/lib/stacks/thread.h"

ALWAYS_INLINE bool hardware_entries(uintptr_t shadow_sp, struct entries *entries) {
  region_t region = shstk_self.region;
  if (__builtin_expect(!region_holds(region, shadow_sp), 0))
    region = shstk_region_discover(shadow_sp);
  *entries = (struct entries){(const uint64_t *)shadow_sp, (const uint64_t *)region_end(region), 0};
  return region != 0;
}

ALWAYS_INLINE bool soft_entries(uintptr_t sp, struct entries *entries) {
  const struct shstk_soft_stack *stack = shstk_soft_current;
  if (!stack)
    return false;
  *entries = (struct entries){stack->top, stack->base, stack->slot_offset};
  if (__builtin_expect(!soft_top_is_live(stack, entries->next, sp), 0))
    entries->next = shstk_soft_first_live(stack, sp);
  return true;
}

ALWAYS_INLINE bool entries_above(struct caller caller, struct entries *entries) {
  uintptr_t shadow_sp = arch_shadow_sp();
  if (!shadow_sp)
    return soft_entries(caller.sp, entries);
  if (!hardware_entries(shadow_sp, entries))
    return false;
  /* Pass over the runtime's own frames. */
  while (entries->next < entries->end)
    if (*entries->next++ == caller.pc)
      return true;
  return false;
}

bool shstk_entries_above(struct caller caller, struct entries *entries) {
  return entries_above(caller, entries);
}

bool shstk_entries_interrupted(const ucontext_t *context, struct entries *entries) {
  uintptr_t shadow_sp = arch_shadow_sp();
  if (!shadow_sp)
    return soft_entries(arch_frame_of(context).sp, entries);
  return hardware_entries(shadow_sp, entries) && entries_leave_handler(entries);
}

ALWAYS_INLINE size_t copy_entries(struct entries entries, void **frames, size_t max) {
  size_t count = 0;
  for (;;) {
    size_t left = (size_t)(entries.end - entries.next);
    size_t wanted = left < max - count ? left : max - count;
    size_t copied = arch_copy_entries(frames + count, entries.next, wanted);
    count += copied;
    if (__builtin_expect(copied == wanted, 1))
      return count;
    entries.next = past_token(entries.next + copied, entries.end);
  }
}

size_t shstk_entries_copy(struct entries entries, void **frames, size_t max) {
  return copy_entries(entries, frames, max);
}

/* shstk_capture comes here for all but the usual case, which is in capture_usual.h. */
size_t shstk_capture_from(struct caller caller, void **frames, size_t max) {
  struct entries entries;
  if (max == 0 || !entries_above(caller, &entries))
    return 0;
  frames[0] = (void *)caller.pc;
  size_t count = copy_entries(entries, frames + 1, max - 1);
  for (size_t i = 1; entries.slot_offset && shstk_process.restorer && i <= count; i++)
    if ((uintptr_t)frames[i] == shstk_process.restorer)
      return 1 + shstk_soft_copy_across_signals(entries, frames + 1, max - 1);
  return 1 + count;
}

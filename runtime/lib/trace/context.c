/* shstk_capture_context. Nothing here may make a system call. */
#include "runtime/abi/shstk.h"
#include "runtime/lib/stacks/capture.h"
#include "runtime/lib/stacks/soft.h"
#include "runtime/lib/unwind/walk.h"

#define MOST_UNRECORDED_CALLS 64

static size_t capture_hardware(uintptr_t shadow_sp, void **frames, size_t max) {
  region_t region = shstk_region_known(shadow_sp);
  struct entries entries = {(const uint64_t *)shadow_sp, (const uint64_t *)region_end(region), 0};
  return region && entries_leave_handler(&entries) ? shstk_entries_copy(entries, frames, max) : 0;
}

static bool on_handlers_stack(const ucontext_t *context, uintptr_t address) {
  return stack_holds((uintptr_t)context->uc_stack.ss_sp, context->uc_stack.ss_size, address);
}

/* Passes over the handler's own entries, and those of calls that a jump has ended. */
static const uint64_t *find_newest_live(const struct shstk_soft_stack *stack,
                                        const ucontext_t *context, uintptr_t sp) {
  const uint64_t *entry = stack->top;
  for (; entry < stack->base; entry++) {
    uintptr_t slot = soft_slot(entry, stack->slot_offset);
    bool is_handlers = on_handlers_stack(context, slot),
         same = is_handlers == on_handlers_stack(context, sp);
    if (*entry != SHSTK_SOFT_FREE && !(same ? shstk_soft_is_abandoned(slot, sp) : is_handlers))
      break;
  }
  return entry;
}

/* The return addresses that lie between the interrupted function and the entry with this slot. */
static size_t unwind_to_entry(struct walk walk, uintptr_t slot, void **frames, size_t max) {
  walk.limit = slot;
  for (size_t count = 0; count < MOST_UNRECORDED_CALLS && shstk_walk_step(&walk) == STEP_RETURN;
       count++) {
    if (walk_slot(&walk) == slot)
      return count < max ? count : max;
    if (count < max)
      frames[count] = (void *)walk.pc;
  }
  return 0;
}

static size_t capture_software(const ucontext_t *context, void **frames, size_t max) {
  const struct shstk_soft_stack *stack = shstk_soft_current;
  if (!stack)
    return 0;
  struct walk walk = walk_from_context(context);
  struct entries entries = {find_newest_live(stack, context, walk.sp), stack->base,
                            stack->slot_offset};
  if (entries.next == entries.end)
    return 0;
  uintptr_t slot = soft_slot(entries.next, entries.slot_offset);
  bool is_one_stack = on_handlers_stack(context, slot) == on_handlers_stack(context, walk.sp) &&
                      stack_level(slot) == stack_level(walk.sp);
  /* Before that glibc, finding unwind rules takes the loader's lock. */
  size_t count =
      is_one_stack && __GLIBC_PREREQ(2, 35) ? unwind_to_entry(walk, slot, frames, max) : 0;
  return count + shstk_entries_copy(entries, frames + count, max - count);
}

size_t shstk_capture_context(const void *context, void **frames, size_t max) {
  if (max == 0 || !context)
    return 0;
  frames[0] = (void *)arch_frame_of(context).pc;
  uintptr_t shadow_sp = arch_shadow_sp();
  return 1 + (shadow_sp ? capture_hardware(shadow_sp, frames + 1, max - 1)
                        : capture_software(context, frames + 1, max - 1));
}

/* Keeps a shadow stack from overflowing with dead entries.
 *
 * The runtime learns of a jump that it could not wrap only when some function returns past the dead
 * entries. In a loop that catches errors none may, and the entries pile up. The overflow cannot be
 * handled, for a signal needs room on the shadow stack too. So once a program is known to make such
 * jumps, a timer of each thread's processor time has it look at its depth. Such a timer's signal
 * comes as the thread returns to user mode. Only io_uring_enter sends it sooner, and so can fail
 * with EINTR. That is why other programs get no timer.
 *
 * A tight loop can fill a shadow stack between two ticks, so the thread also gets a reserve below
 * it. The shadow stack cannot move instead, since jump buffers and signal tokens point into it. */
#include "runtime/lib/fault/fault.h"
#include "runtime/lib/stacks/overflow_timer.h"
#include "runtime/lib/unwind/cfi.h"

#define CALLERS_TO_ASK 8

static bool reads_shadow_sp(uintptr_t pc) {
  struct cfi cfi;
  return shstk_cfi_find(pc, &cfi) && shstk_readable(cfi.start) &&
         shstk_arch_reads_shadow_sp(cfi.start, cfi.end - cfi.start);
}

/* A capture, a jump or an unwinder must not find the shadow stack gone midway. */
static bool is_in_use(uintptr_t pc, struct entries callers) {
  bool in_use = reads_shadow_sp(pc);
  const uint64_t *entry;
  for (int i = 0; !in_use && i < CALLERS_TO_ASK && (entry = shstk_entries_take(&callers)); i++)
    in_use = reads_shadow_sp(*entry - 1);
  return in_use;
}

bool shstk_overflow_watch_tick(const siginfo_t *info, const ucontext_t *context) {
  if (!shstk_overflow_timer_sent(info))
    return false;
  uintptr_t pc = arch_frame_of(context).pc;
  struct entries callers;
  if (is_filling_with_dead_entries(arch_shadow_sp()) && shstk_entries_interrupted(&callers) &&
      !is_in_use(pc, callers))
    shstk_hardware_switch_off(SHSTK_OFF_FILLED, pc);
  return true;
}

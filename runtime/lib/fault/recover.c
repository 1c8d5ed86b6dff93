/* Letting a correct program go on from a refused return: by catching up with it where that can be
 * done, and otherwise without a shadow stack. */
#include "runtime/lib/fault/fault.h"
#include "runtime/lib/stacks/overflow_timer.h"

static bool recover_from_loader(const siginfo_t *info, ucontext_t *context) {
  struct entries entries;
  uintptr_t found, sp_after;
  if (info->si_code != SEGV_CPERR || !shstk_arch_decode_return(context, &found, &sp_after) ||
      !shstk_entries_interrupted(&entries))
    return false;
  const uint64_t *entry =
      LIBC_ALLOWS_HARDWARE ? shstk_loader_jump(arch_frame_of(context).pc, found, entries) : NULL;
  return entry && shstk_arch_finish_return(context, found, sp_after, entry + 1);
}

static bool catch_up(ucontext_t *context, const struct return_fault *fault) {
  return fault->resume &&
         shstk_arch_finish_return(context, fault->found, fault->sp_after, fault->resume);
}

bool shstk_fault_recover(const siginfo_t *info, ucontext_t *context, struct return_fault *fault) {
  if (recover_from_loader(info, context))
    return true;
  shstk_fault_diagnose(info, context, fault);
  /* libgcc's return is recognised by its code, so even a strict program survives it. */
  if (fault->lands_exception && catch_up(context, fault))
    return true;
  if (fault->cause != SHSTK_CAUSE_STACK_SWITCH || shstk_process.strict)
    return false;
  if (!catch_up(context, fault))
    return shstk_hardware_switch_off(SHSTK_OFF_STACK_SWITCH, fault->pc);
  shstk_self.reshuffled = shstk_process.jumps_unseen = true;
  shstk_overflow_timer_start();
  return true;
}

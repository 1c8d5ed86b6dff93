/* What happens when a function is about to return to the wrong place. The program is stopped only
 * on evidence of an overwrite. */
#include <unistd.h>

#include "runtime/abi/settings.h"
#include "runtime/hooks/hooks.h"
#include "runtime/signals/signals.h"
#include "runtime/sys/message.h"
#include "runtime/unwind/calls.h"

/* Once calls have lost their entries, as when coroutines take turns on one stack, the entry at a
 * slot may be another call's. The address in the slot is then one that this function could be
 * given. */
static bool is_harmless(const struct shstk_soft_stack *stack, const struct wrong_return *wrong) {
  uintptr_t pc = (uintptr_t)wrong->mismatch.pc, found = address_found(wrong);
  if (wrong->misplaced)
    return shstk_may_be_code(found);
  bool may_be_anothers = stack->internal[SOFT_RESHUFFLED] && !shstk_process.strict;
  return may_be_anothers && shstk_may_return_to(pc, found);
}

static void explain(const struct wrong_return *wrong) {
  struct message message = {0};
  shstk_message_add(&message, "shstk: stack smashed: the function at ");
  shstk_message_add_address(&message, (uintptr_t)wrong->mismatch.pc);
  shstk_message_add(&message, " should return to ");
  shstk_message_add_address(&message, (uintptr_t)wrong->mismatch.expected);
  shstk_message_add(&message, wrong->misplaced
                                  ? ", but its stack pointer is wrong, and it would go to "
                                  : ", but its return address was overwritten with ");
  shstk_message_add_address(&message, (uintptr_t)wrong->mismatch.found);
  shstk_message_add(&message, "\n");
  if (!wrong->misplaced && shstk_may_be_code(address_found(wrong)))
    shstk_message_add(&message, TRACER_HINT);
  shstk_message_add(&message, "shstk: run shstk-bt on the core for the true call chain, or "
                              "set " SHSTK_ENV_SOFT_CHECK "=0 to let such a return go ahead\n");
  shstk_write_text(STDERR_FILENO, message.text);
}

static bool must_stop(void *wrong_return) {
  struct wrong_return *wrong = wrong_return;
  struct shstk_soft_stack *stack = shstk_soft_current;
  wrong->harmless = is_harmless(stack, wrong);
  /* A hardware shadow stack will stop the return itself. */
  if (wrong->harmless || shstk_process.unchecked || arch_shadow_sp())
    return false;
  /* As with abort, the program's handler runs once, and returning from it does not help. */
  if (stack->mismatch.pc == wrong->mismatch.pc && stack->mismatch.slot == wrong->mismatch.slot) {
    shstk_action_reset(SIGABRT);
  } else {
    stack->mismatch = wrong->mismatch;
    explain(wrong);
  }
  uint64_t abort_signal = SIGNAL_BIT(SIGABRT);
  SYSCALL(SYS_rt_sigprocmask, SIG_UNBLOCK, &abort_signal, 0, sizeof abort_signal);
  return true;
}

bool shstk_soft_must_stop(struct wrong_return *wrong) {
  struct arch_vector_state state;
  return shstk_arch_call_saving_vectors(must_stop, wrong, &state);
}

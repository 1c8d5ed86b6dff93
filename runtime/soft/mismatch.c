/* What happens when a function is about to return to the wrong place. */
#include <errno.h>
#include <unistd.h>

#include "runtime/settings.h"
#include "runtime/signals/signals.h"
#include "runtime/soft/soft.h"

static bool may_be_code(const void *address) {
  struct mapping mapping;
  int error = shstk_mapping_find((uintptr_t)address, &mapping);
  return error ? error != -EFAULT : mapping.executable;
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
  shstk_message_add(&message, "\nshstk: run shstk-bt on the core for the true call chain, or "
                              "set " SHSTK_ENV_SOFT_CHECK "=0 to let such a return go ahead\n");
  shstk_write_text(STDERR_FILENO, message.text);
}

bool shstk_soft_judge(void *wrong_return) {
  const struct wrong_return *wrong = wrong_return;
  struct shstk_soft_stack *stack = shstk_soft_current;
  /* A hardware shadow stack will stop the return itself. */
  if (shstk_process.unchecked || read_ssp())
    return false;
  /* Some sound code has an exit hook and no entry hook, such as a C++ thunk. */
  if (wrong->misplaced && may_be_code(wrong->mismatch.found)) {
    stack->internal[SOFT_LOSSY] = true;
    return false;
  }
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

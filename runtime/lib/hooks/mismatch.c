/* What happens when a function is about to return to the wrong place. The program is stopped only
 * on evidence of an overwrite. */
#include <unistd.h>

#include "runtime/abi/settings.h"
#include "runtime/lib/hooks/hooks.h"
#include "runtime/lib/signals/signals.h"
#include "runtime/lib/sys/message.h"
#include "runtime/lib/sys/pool.h"
#include "runtime/lib/unwind/calls.h"

/* The judging takes about 4 KiB, most of it to save the vector registers. */
#define JUDGES_STACK_BYTES (PAGE_BYTES * POOL_SIZE_STEP)

static bool may_be_anothers(const struct soft_stack *stack, uintptr_t slot) {
  return !shstk_process.strict && !soft_is_sure_at(stack, slot);
}

/* This much takes little of the stack, and can do with no system call. */
static bool seems_harmless(const struct soft_stack *stack, const struct wrong_return *wrong) {
  uintptr_t found = address_found(wrong);
  if (!wrong->misplaced && !may_be_anothers(stack, (uintptr_t)wrong->mismatch.slot))
    return false;
  return shstk_can_probe() ? shstk_readable(found)
                           : found >= PAGE_BYTES && !(found >> ARCH_ADDRESS_BITS);
}

/* The address in the slot must be one that this function could be given. */
static bool is_harmless(const struct soft_stack *stack, const struct wrong_return *wrong) {
  uintptr_t pc = (uintptr_t)wrong->mismatch.pc, found = address_found(wrong);
  if (!seems_harmless(stack, wrong))
    return false;
  return !shstk_can_probe() ||
         (wrong->misplaced ? shstk_may_be_code(found) : shstk_may_return_to(pc, found));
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
  struct soft_stack *stack = shstk_soft_stack;
  wrong->harmless = is_harmless(stack, wrong);
  /* A hardware shadow stack will stop the return itself. */
  if (wrong->harmless || shstk_process.unchecked || arch_shadow_sp())
    return false;
  /* As with abort, the program's handler runs once, and returning from it does not help. */
  if (stack->shared.mismatch.pc == wrong->mismatch.pc &&
      stack->shared.mismatch.slot == wrong->mismatch.slot) {
    shstk_action_reset(SIGABRT);
  } else {
    stack->shared.mismatch = wrong->mismatch;
    explain(wrong);
  }
  return true;
}

static __attribute__((noinline)) void judge(void *wrong_return) {
  struct wrong_return *wrong = wrong_return;
  struct arch_vector_state state;
  wrong->stops = shstk_arch_call_saving_vectors(must_stop, wrong, &state);
}

/* A fiber's stack may have little room, so the judging has a stack of its own, on which no handler
 * may run. Without one, only a program that is sure to be stopped is judged where it is. */
bool shstk_soft_must_stop(struct wrong_return *wrong) {
  uint64_t mask = shstk_signals_block();
  char *stack = mask == MASK_UNCHANGED ? NULL : shstk_pool_take(JUDGES_STACK_BYTES);
  wrong->stops = false;
  if (stack)
    shstk_arch_call_on_stack(wrong, judge, stack + JUDGES_STACK_BYTES);
  else if (!(wrong->harmless = seems_harmless(shstk_soft_stack, wrong)))
    judge(wrong);
  if (stack)
    shstk_pool_give(stack, JUDGES_STACK_BYTES);
  if (wrong->harmless && !wrong->misplaced)
    soft_note_reshuffle(shstk_soft_stack);
  shstk_signals_restore(mask);
  uint64_t abort_signal = SIGNAL_BIT(SIGABRT);
  if (wrong->stops)
    SYSCALL(SYS_rt_sigprocmask, SIG_UNBLOCK, &abort_signal, 0, sizeof abort_signal);
  return wrong->stops;
}

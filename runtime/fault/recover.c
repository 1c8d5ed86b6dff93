/* Letting a correct program go on from a refused return: by catching up with it where that can be
 * done, and otherwise without a shadow stack. */
#include <poll.h>
#include <unistd.h>

#include "runtime/abi/settings.h"
#include "runtime/abi/shstk.h"
#include "runtime/fault/fault.h"
#include "runtime/log/function_name.h"
#include "runtime/signals/signals.h"

/* In catch_up.S. */
EXPORTED void _shstk_debug_recovered(void);

/* The two words go where the slot was and just below it, which the signal's frame has spared. */
static void catch_up(ucontext_t *context, uintptr_t target, uintptr_t sp, const uint64_t *pointer) {
  uintptr_t words[] = {(uintptr_t)pointer, target};
  sp -= sizeof words;
  __builtin_memcpy((void *)sp, words, sizeof words);
  context->uc_mcontext.gregs[REG_RSP] = (greg_t)sp;
  context->uc_mcontext.gregs[REG_RIP] = (greg_t)_shstk_debug_recovered;
}

static bool recover_from_loader(const siginfo_t *info, ucontext_t *context) {
  const greg_t *registers = context->uc_mcontext.gregs;
  const uintptr_t *slot = (const uintptr_t *)registers[REG_RSP];
  struct entries entries;
  if (info->si_code != SEGV_CPERR || !shstk_entries_interrupted(context, &entries))
    return false;
  const uint64_t *entry = shstk_loader_jump((uintptr_t)registers[REG_RIP], *slot, entries);
  if (entry)
    catch_up(context, *slot, (uintptr_t)(slot + 1), entry + 1);
  return entry != NULL;
}

bool shstk_refusal_recover(const siginfo_t *info, ucontext_t *context, struct refusal *refusal) {
  if (recover_from_loader(info, context))
    return true;
  shstk_refusal_judge(info, context, refusal);
  if (refusal->cause != SHSTK_CAUSE_STACK_SWITCH || shstk_process.strict)
    return false;
  if (!refusal->resume)
    return shstk_hardware_give_up(SHSTK_OFF_STACK_SWITCH, refusal->pc);
  shstk_self.reshuffled = shstk_process.jumps_unseen = true;
  shstk_overflow_watch_start();
  catch_up(context, refusal->found, refusal->sp_after, refusal->resume);
  return true;
}

/* A write to a full pipe would stop the program, and one to a broken pipe would kill it. */
static bool standard_error_is_open(void) {
  struct pollfd state = {.fd = STDERR_FILENO, .events = POLLOUT};
  return SYSCALL(SYS_poll, &state, 1, 0) == 1 && state.revents == POLLOUT;
}

void shstk_message_add_switched_off(struct message *message) {
  static const char *const reasons[] = {
      [SHSTK_OFF_STACK_SWITCH] = "switched stacks by its own means, in ",
      [SHSTK_OFF_FILLED] = "was filling its shadow stack by jumps of its own, in ",
      [SHSTK_OFF_CONTEXT] = "resumed a context that had run without a shadow stack, in ",
  };
  shstk_message_add(message, reasons[shstk_self.switched_off.reason]);
  shstk_message_add_function(message, (uintptr_t)shstk_self.switched_off.pc);
}

static void announce(void *unused) {
  (void)unused;
  struct message message = {0};
  shstk_message_add(&message, "shstk: thread ");
  shstk_message_add_decimal(&message, (uint64_t)SYSCALL(SYS_gettid));
  shstk_message_add(&message, " ");
  shstk_message_add_switched_off(&message);
  shstk_message_add(&message, "; its shadow stack is switched off, and the program goes on "
                              "(--quiet or " SHSTK_ENV_QUIET "=1 hides this)\n");
  shstk_write_text(STDERR_FILENO, message.text);
}

bool shstk_hardware_give_up(enum shstk_off_reason reason, uintptr_t pc) {
  static bool announced;
  uint64_t mask = shstk_signals_block_all();
  shstk_self.switched_off = (struct shstk_switched_off){reason, false, (void *)pc};
  bool off = shstk_disable() == 0;
  if (!off)
    shstk_self.switched_off.reason = SHSTK_OFF_NEVER;
  if (off && !shstk_process.quiet && !__atomic_exchange_n(&announced, true, __ATOMIC_RELAXED) &&
      standard_error_is_open())
    shstk_signal_stack_call(announce, NULL);
  shstk_signals_restore(mask);
  return off;
}

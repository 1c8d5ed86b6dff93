/* The last resort for a correct program: its thread goes on without a shadow stack. */
#include <unistd.h>

#include "runtime/abi/settings.h"
#include "runtime/abi/shstk.h"
#include "runtime/lib/fault/fault.h"
#include "runtime/lib/log/function_name.h"
#include "runtime/lib/stacks/signal_stack.h"

void shstk_write_switched_off(int descriptor, const char *subject, const char *ending) {
  static const char *const reasons[] = {
      [SHSTK_OFF_STACK_SWITCH] = "switched stacks by its own means, in ",
      [SHSTK_OFF_FILLED] = "was filling its shadow stack by jumps of its own, in ",
      [SHSTK_OFF_CONTEXT] = "resumed a context that had run without a shadow stack, in ",
  };
  struct message message = {0};
  shstk_message_format(&message, "shstk: %s %s", subject, reasons[shstk_self.switched_off.reason]);
  shstk_message_add_function(&message, (uintptr_t)shstk_self.switched_off.pc);
  shstk_message_format(&message, "%s\n", ending);
  shstk_write_text(descriptor, message.text);
}

static void announce(void *unused) {
  (void)unused;
  struct message thread = {0};
  shstk_message_format(&thread, "thread %ld", SYSCALL(SYS_gettid));
  shstk_write_switched_off(STDERR_FILENO, thread.text,
                           "; its shadow stack is switched off, and the program goes on "
                           "(--quiet or " SHSTK_ENV_QUIET "=1 hides this)");
}

bool shstk_hardware_switch_off(enum shstk_off_reason reason, uintptr_t pc) {
  static bool announced;
  uint64_t mask = shstk_signals_block_all();
  shstk_self.switched_off = (struct shstk_switched_off){reason, false, (void *)pc};
  bool off = shstk_disable() == 0;
  if (!off)
    shstk_self.switched_off.reason = SHSTK_OFF_NEVER;
  if (off && !shstk_process.quiet && !__atomic_exchange_n(&announced, true, __ATOMIC_RELAXED) &&
      shstk_await_writable(STDERR_FILENO, 0) == WRITABLE)
    shstk_signal_stack_call(announce, NULL);
  shstk_signals_restore(mask);
  return off;
}

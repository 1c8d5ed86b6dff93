/* The words at the head of the crash report. */
#include "common/signal_names.h"
#include "runtime/lib/report/report.h"

static void add_code(struct message *message, const siginfo_t *info) {
  const char *name = signal_code_name(info->si_signo, info->si_code);
  if (name)
    return shstk_message_add(message, name);
  shstk_message_add(message, info->si_code < 0 ? "code -" : "code ");
  shstk_message_add_decimal(message, info->si_code < 0 ? -(int64_t)info->si_code : info->si_code);
}

static void write_signal(int descriptor, const siginfo_t *info) {
  struct message message = {0};
  shstk_message_add(&message, "shstk: fatal signal ");
  shstk_message_add(&message, signal_name(info->si_signo) ?: "?");
  shstk_message_add(&message, " (");
  add_code(&message, info);
  shstk_message_add(&message, ")");
  if (signal_has_fault_address(info->si_signo, info->si_code)) {
    shstk_message_add(&message, " at address ");
    shstk_message_add_address(&message, (uintptr_t)info->si_addr);
  }
  shstk_message_add(&message, " in thread ");
  shstk_message_add_decimal(&message, (uint64_t)SYSCALL(SYS_gettid));
  shstk_message_add(&message, " of process ");
  shstk_message_add_decimal(&message, (uint64_t)SYSCALL(SYS_getpid));
  shstk_message_add(&message, "\n");
  shstk_write_text(descriptor, message.text);
}

static void write_switched_off(int descriptor) {
  struct message message = {0};
  shstk_message_add(&message, "shstk: the hardware shadow stack was switched off earlier: ");
  shstk_message_add(&message,
                    shstk_self.switched_off.inherited ? "an older thread " : "this thread ");
  shstk_message_add_switched_off(&message);
  shstk_message_add(&message, "\n");
  shstk_write_text(descriptor, message.text);
}

static const char *kind_of_stack(void) {
  if (arch_shadow_sp())
    return "shstk: trace from the hardware shadow stack\n";
  if (shstk_soft_current)
    return "shstk: trace from the software shadow stack; where uninstrumented code cannot be "
           "unwound, frames are missing\n";
  if (shstk_self.switched_off.reason)
    return "shstk: so only frame 0 is known; shstk-bt unwinds the core the ordinary way\n";
  return "shstk: this thread has no shadow stack, so only frame 0 is known; see shstk-run "
         "--check\n";
}

void shstk_report_describe(int descriptor, const siginfo_t *info,
                           const struct return_fault *fault) {
  write_signal(descriptor, info);
  if (fault->cause)
    shstk_report_explain(descriptor, fault, true);
  if (shstk_self.switched_off.reason)
    write_switched_off(descriptor);
  shstk_write_text(descriptor, kind_of_stack());
}

/* The words at the head of the crash report. */
#include "common/signal_names.h"
#include "runtime/abi/settings.h"
#include "runtime/lib/log/function_name.h"
#include "runtime/lib/report/report.h"

static void write_signal(int descriptor, const siginfo_t *info) {
  struct message message = {0};
  const char *code = signal_code_name(info->si_signo, info->si_code);
  shstk_message_format(&message, "shstk: fatal signal %s ", signal_name(info->si_signo) ?: "?");
  if (code)
    shstk_message_format(&message, "(%s)", code);
  else
    shstk_message_format(&message, "(code %ld)", (long)info->si_code);
  if (signal_has_fault_address(info->si_signo, info->si_code))
    shstk_message_format(&message, " at address %#lx", (uintptr_t)info->si_addr);
  shstk_message_format(&message, " in thread %ld of process %ld\n", SYSCALL(SYS_gettid),
                       SYSCALL(SYS_getpid));
  shstk_write_text(descriptor, message.text);
}

void shstk_report_explain(int descriptor, const struct return_fault *fault, bool before_trace) {
  bool overwritten = fault->cause == SHSTK_CAUSE_OVERWRITTEN;
  struct message message = {0};
  shstk_message_add(&message, before_trace ? "shstk: the function in frame 0" : "shstk: ");
  if (!before_trace)
    shstk_message_add_function(&message, fault->pc);
  shstk_message_format(&message, " should return to %#lx, but %s %#lx\n%s", fault->expected,
                       overwritten ? "its return address was overwritten with"
                                   : "tried to return to",
                       fault->found, overwritten && fault->found_is_code ? TRACER_HINT : "");
  if (!overwritten)
    shstk_message_format(&message,
                         "shstk: the program seems to switch stacks or jump by its own means, "
                         "as some JITs and coroutine libraries do; %s\n",
                         shstk_process.strict && shstk_process.catching_segv
                             ? "without --strict or " SHSTK_ENV_STRICT " it would go on"
                             : "its shadow stack is locked on, so run it without one");
  shstk_write_text(descriptor, message.text);
}

static const char *kind_of_stack(void) {
  if (arch_shadow_sp())
    return "shstk: trace from the hardware shadow stack\n";
  if (shstk_soft_stack)
    return "shstk: trace from the software shadow stack\n";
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
    shstk_write_switched_off(
        descriptor,
        shstk_self.switched_off.inherited
            ? "the hardware shadow stack was switched off earlier: an older thread"
            : "the hardware shadow stack was switched off earlier: this thread",
        "");
  shstk_write_text(descriptor, kind_of_stack());
}

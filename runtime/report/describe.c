/* The words at the head of the crash report. */
#include <string.h>

#include "runtime/report/report.h"

#define CODE(signal, code)                                                                         \
  { signal, code, #code }

static const struct {
  int signal; /* 0 for any */
  int code;
  const char *name;
} codes[] = {
    CODE(0, SI_USER),           CODE(0, SI_TKILL),          CODE(0, SI_QUEUE),
    CODE(0, SI_KERNEL),         CODE(SIGSEGV, SEGV_MAPERR), CODE(SIGSEGV, SEGV_ACCERR),
    CODE(SIGSEGV, SEGV_PKUERR), CODE(SIGSEGV, SEGV_CPERR),  CODE(SIGBUS, BUS_ADRALN),
    CODE(SIGBUS, BUS_ADRERR),   CODE(SIGBUS, BUS_OBJERR),   CODE(SIGILL, ILL_ILLOPC),
    CODE(SIGILL, ILL_ILLOPN),   CODE(SIGILL, ILL_PRVOPC),   CODE(SIGFPE, FPE_INTDIV),
    CODE(SIGFPE, FPE_INTOVF),   CODE(SIGFPE, FPE_FLTDIV),   CODE(SIGFPE, FPE_FLTOVF),
    CODE(SIGFPE, FPE_FLTUND),   CODE(SIGFPE, FPE_FLTRES),   CODE(SIGFPE, FPE_FLTINV),
    CODE(SIGTRAP, TRAP_BRKPT),  CODE(SIGTRAP, TRAP_TRACE),
};

static void add_code(struct message *message, const siginfo_t *info) {
  for (size_t i = 0; i < sizeof codes / sizeof *codes; i++) {
    if (codes[i].code == info->si_code && (!codes[i].signal || codes[i].signal == info->si_signo)) {
      shstk_message_add(message, codes[i].name);
      return;
    }
  }
  shstk_message_add(message, info->si_code < 0 ? "code -" : "code ");
  shstk_message_add_decimal(message, info->si_code < 0 ? -(int64_t)info->si_code : info->si_code);
}

static bool has_fault_address(const siginfo_t *info) {
  return info->si_code > 0 && info->si_code != SI_KERNEL &&
         (info->si_signo == SIGBUS || (info->si_signo == SIGSEGV && info->si_code != SEGV_CPERR));
}

static void write_signal(int descriptor, const siginfo_t *info) {
  struct message message = {0};
  shstk_message_add(&message, "shstk: fatal signal SIG");
  shstk_message_add(&message, sigabbrev_np(info->si_signo));
  shstk_message_add(&message, " (");
  add_code(&message, info);
  shstk_message_add(&message, ")");
  if (has_fault_address(info)) {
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
  if (read_ssp())
    return "shstk: trace from the hardware shadow stack\n";
  if (shstk_soft_current)
    return "shstk: trace from the software shadow stack; where uninstrumented code cannot be "
           "unwound, frames are missing\n";
  if (shstk_self.switched_off.reason)
    return "shstk: so only frame 0 is known; shstk-bt unwinds the core the ordinary way\n";
  return "shstk: this thread has no shadow stack, so only frame 0 is known; see shstk-run "
         "--check\n";
}

void shstk_report_describe(int descriptor, const siginfo_t *info, const struct refusal *refusal) {
  write_signal(descriptor, info);
  if (refusal->cause)
    shstk_report_explain(descriptor, refusal, true);
  if (shstk_self.switched_off.reason)
    write_switched_off(descriptor);
  shstk_write_text(descriptor, kind_of_stack());
}

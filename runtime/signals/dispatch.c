/* The handler that stands in for the program's actions. */
#include "runtime/report/report.h"
#include "runtime/signals/signals.h"

REAL(sigaction);

/* The kernel raised it for an instruction. It then heeds neither SIG_IGN nor the mask. */
static bool is_fault(const siginfo_t *info) {
  return info->si_code > 0;
}

static void queue_for_thread(int number, siginfo_t *info) {
  long pid = SYSCALL(SYS_getpid), tid = SYSCALL(SYS_gettid);
  if (SYSCALL(SYS_rt_tgsigqueueinfo, pid, tid, number, info) < 0)
    SYSCALL(SYS_tgkill, pid, tid, number);
}

/* The signal is queued again and arrives as this handler returns, when the registers and the shadow
 * stack are those of the crash once more. So the core is the one that would have been written. */
static void die(int number, siginfo_t *info, ucontext_t *context) {
  uint64_t all = UINT64_MAX;
  SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &all, 0, sizeof all);
  if (shstk_process.reporting)
    shstk_report_write(info, context);
  __real_sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
  queue_for_thread(number, info);
  /* Let no other handler in first. But init survives a signal that is no fault, and needs its mask.
   */
  if (SYSCALL(SYS_getpid) != 1)
    context->uc_sigmask.__val[0] = all;
  sigdelset(&context->uc_sigmask, number);
}

/* Someone sent a SIGSEGV that the program has blocked: block it in earnest, to keep it pending. */
static void keep_pending(siginfo_t *info, ucontext_t *context) {
  uint64_t segv = SIGNAL_BIT(SIGSEGV);
  SYSCALL(SYS_rt_sigprocmask, SIG_BLOCK, &segv, 0, sizeof segv);
  sigaddset(&context->uc_sigmask, SIGSEGV);
  long pid = SYSCALL(SYS_getpid);
  if (info->si_code == SI_TKILL)
    queue_for_thread(SIGSEGV, info);
  else if (SYSCALL(SYS_rt_sigqueueinfo, pid, SIGSEGV, info) < 0)
    SYSCALL(SYS_kill, pid, SIGSEGV);
}

/* Does for `segv_blocked` what the kernel does for the mask on entry to a handler, and on exit. */
static void run_handler(int number, struct sigaction *action, siginfo_t *info,
                        ucontext_t *context) {
  void (*handler)(int, siginfo_t *, void *) = action->sa_sigaction;
  sigset_t *interrupted_mask = &context->uc_sigmask;
  bool in_earnest = sigismember(interrupted_mask, SIGSEGV);
  if (shstk_self.segv_blocked)
    sigaddset(interrupted_mask, SIGSEGV);
  if (sigismember(&action->sa_mask, SIGSEGV) ||
      (number == SIGSEGV && !(action->sa_flags & SA_NODEFER)))
    shstk_self.segv_blocked = true;
  if (action->sa_flags & SA_RESETHAND) {
    action->sa_handler = SIG_DFL;
    shstk_action_exchange(number, action, NULL);
  }
  handler(number, info, context);
  shstk_self.segv_blocked = sigismember(interrupted_mask, SIGSEGV);
  if (!in_earnest)
    sigdelset(interrupted_mask, SIGSEGV);
}

void shstk_dispatch(int number, siginfo_t *info, void *context) {
  if (number == SIGSEGV && shstk_process.guarding && shstk_loader_recover(info, context))
    return;
  struct sigaction action = shstk_action_wanted(number);
  bool blocked = number == SIGSEGV && shstk_self.segv_blocked;
  bool ignored = action.sa_handler == SIG_IGN;
  if (blocked && !is_fault(info))
    keep_pending(info, context);
  else if (blocked || action.sa_handler == SIG_DFL || (ignored && is_fault(info)))
    die(number, info, context);
  else if (!ignored)
    run_handler(number, &action, info, context);
}

/* The handler that stands in for the program's actions. */
#include "runtime/lib/fault/fault.h"
#include "runtime/lib/record/record.h"
#include "runtime/lib/report/report.h"
#include "runtime/lib/signals/signals.h"
#include "runtime/lib/stacks/signal_stack.h"

REAL(sigaction);

/* The program's handler, where that is to run. */
struct choice {
  signal_handler *handler;
  bool concerns_segv; /* `segv_blocked` must be put back afterwards */
};

struct delivery {
  int number;
  siginfo_t *info;
  ucontext_t *context;
  bool nearly_full; /* it came on an alternate stack of the program's that has little room left */
  struct choice choice;
};

/* Whether an instruction raised the signal. The kernel then heeds neither SIG_IGN nor the mask. */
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
  /* All else stays blocked, so that no other handler runs first. But process 1 survives a signal
   * that is no fault, and must keep its mask. */
  if (SYSCALL(SYS_getpid) != 1)
    SIGNAL_WORD(context->uc_sigmask) = all;
  sigdelset(&context->uc_sigmask, number);
}

/* Someone sent a SIGSEGV that the program has blocked: really block it, to keep it pending. */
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

/* Does what the kernel would do on the way to the program's handler, and fills the crash record. */
static signal_handler *begin_action(int number, struct sigaction *action, ucontext_t *context) {
  signal_handler *handler = action->sa_sigaction;
  if (action->sa_flags & SA_RESETHAND) {
    action->sa_handler = SIG_DFL;
    shstk_action_exchange(number, action, NULL);
  }
  if (shstk_process.recording && SIGNAL_BIT(number) & FATAL_SIGNALS)
    shstk_crash_record_fill(number, context);
  return handler;
}

/* Does for `segv_blocked` what the kernel does for the mask on entry to a handler. */
static struct choice enter_handler(const struct delivery *delivery, struct sigaction *action) {
  struct choice choice = {.concerns_segv = shstk_self.segv_blocked};
  if (shstk_self.segv_blocked)
    sigaddset(&delivery->context->uc_sigmask, SIGSEGV);
  if (shstk_process.catching_segv &&
      (sigismember(&action->sa_mask, SIGSEGV) ||
       (delivery->number == SIGSEGV && !(action->sa_flags & SA_NODEFER))))
    shstk_self.segv_blocked = choice.concerns_segv = true;
  choice.handler = begin_action(delivery->number, action, delivery->context);
  if (delivery->nearly_full)
    shstk_alternate_stack_replace();
  return choice;
}

/* A crash handler would blame the wrong code for a refused return, so the cause is named first. The
 * handler gets one turn: if it returns, the same return is refused again, and the program dies. */
static bool may_pass_to_handler(const struct return_fault *fault) {
  if (shstk_self.handled_fault_sp == fault->sp_after)
    return false;
  shstk_self.handled_fault_sp = fault->sp_after;
  shstk_report_return_fault(fault);
  return true;
}

static void decide(void *argument) {
  struct delivery *delivery = argument;
  int number = delivery->number;
  siginfo_t *info = delivery->info;
  struct return_fault fault = {.cause = SHSTK_CAUSE_NONE};
  if (shstk_overflow_watch_tick(info, delivery->context))
    return;
  if (may_be_return_fault(info) && !shstk_process.catching_segv)
    shstk_fault_diagnose(info, delivery->context, &fault);
  else if (may_be_return_fault(info) && shstk_fault_recover(info, delivery->context, &fault))
    return;
  shstk_mask_reconcile(&delivery->context->uc_sigmask);
  shstk_alternate_stack_restore(delivery->context);

  struct sigaction action = shstk_action_wanted(number);
  bool blocked = number == SIGSEGV && shstk_self.segv_blocked;
  bool ignored = action.sa_handler == SIG_IGN;
  if (blocked && !is_fault(info))
    keep_pending(info, delivery->context);
  else if (blocked || action.sa_handler == SIG_DFL || (ignored && is_fault(info)) ||
           (fault.cause && !may_pass_to_handler(&fault)))
    die(number, info, delivery->context);
  else if (!ignored)
    delivery->choice = enter_handler(delivery, &action);
}

/* The stack that the kernel chose may have room for little but the program's handler. */
static __attribute__((noinline)) struct choice choose(int number, siginfo_t *info, void *context) {
  struct delivery delivery = {
      number, info, context, shstk_alternate_stack_is_nearly_full(context), {0}};
  if (!delivery.nearly_full && !may_be_return_fault(info)) {
    decide(&delivery);
    return delivery.choice;
  }
  uint64_t mask = shstk_signals_block_all();
  shstk_signal_stack_call(decide, &delivery);
  /* If no handler of the program's runs, the return from this one restores the mask. */
  if (delivery.choice.handler)
    shstk_signals_restore(mask);
  return delivery.choice;
}

/* Where only the crash record needs us, nothing depends on thread-local storage. A runaway write
 * up a thread's stack destroys that, and the reporter must still get its signal. */
static __attribute__((noinline)) struct choice choose_plainly(int number, void *context) {
  struct sigaction action = shstk_action_wanted(number);
  return (struct choice){.handler = begin_action(number, &action, context)};
}

void shstk_dispatch(int number, siginfo_t *info, void *context) {
  uint64_t *interrupted_mask = &SIGNAL_WORD(((ucontext_t *)context)->uc_sigmask);
  uint64_t really_blocked = *interrupted_mask & SIGNAL_BIT(SIGSEGV);
  struct choice choice = shstk_process.catching_segv || shstk_process.reporting
                             ? choose(number, info, context)
                             : choose_plainly(number, context);
  if (!choice.handler)
    return;
  if (!choice.concerns_segv)
    return choice.handler(number, info, context); /* as a tail call, which leaves no frame */
  choice.handler(number, info, context);
  shstk_self.segv_blocked = *interrupted_mask & SIGNAL_BIT(SIGSEGV);
  *interrupted_mask &= ~SIGNAL_BIT(SIGSEGV) | really_blocked;
}

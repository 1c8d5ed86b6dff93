/* Signal actions: what the program asked for, and what the kernel is given in its place. */
#include <errno.h>

#include "runtime/lib/signals/signals.h"

REAL(sigaction);

static signal_handler *our_handler;

void shstk_actions_start(signal_handler *handler) {
  our_handler = handler;
}

/* Writers take the lock. The handler cannot, so each signal has two places, and a writer fills the
 * one that is not current before it advances the version. */
static struct lock lock;
static struct {
  unsigned version;
  struct sigaction places[2];
} wanted[NSIG];

struct sigaction shstk_action_wanted(int number) {
  for (;;) {
    unsigned version = __atomic_load_n(&wanted[number].version, __ATOMIC_ACQUIRE);
    struct sigaction action = wanted[number].places[version % 2];
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    if (version == __atomic_load_n(&wanted[number].version, __ATOMIC_RELAXED))
      return action;
  }
}

static void record_wanted(int number, const struct sigaction *action) {
  unsigned version = wanted[number].version + 1;
  wanted[number].places[version % 2] = *action;
  __atomic_store_n(&wanted[number].version, version, __ATOMIC_RELEASE);
}

static bool is_function(const struct sigaction *action) {
  return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static bool must_intercept(int number, const struct sigaction *action) {
  bool handled = is_function(action);
  if (shstk_process.catching_segv &&
      (number == SIGSEGV || (handled && sigismember(&action->sa_mask, SIGSEGV))))
    return true;
  if (handled && shstk_process.recording && SIGNAL_BIT(number) & FATAL_SIGNALS)
    return true;
  if (!shstk_process.catching_segv && !shstk_process.reporting)
    return false;
  if (handled)
    return action->sa_flags & SA_ONSTACK || (number == SIGSEGV && shstk_process.enabled_by_glibc);
  return shstk_process.reporting && action->sa_handler == SIG_DFL &&
         SIGNAL_BIT(number) & FATAL_SIGNALS;
}

static struct sigaction substitute_for(int number, const struct sigaction *action) {
  struct sigaction ours = {.sa_sigaction = our_handler};
  if (is_function(action)) {
    ours.sa_mask = action->sa_mask;
    ours.sa_flags = action->sa_flags & (int)~SA_RESETHAND;
    if (shstk_process.catching_segv) {
      sigdelset(&ours.sa_mask, SIGSEGV);
      ours.sa_flags |= number == SIGSEGV ? SA_NODEFER : 0;
    }
  } else {
    sigfillset(&ours.sa_mask);
    ours.sa_flags = SA_ONSTACK | SA_RESTART;
  }
  ours.sa_flags |= SA_SIGINFO;
  return ours;
}

static int install_substitute(int number, const struct sigaction *action) {
  struct sigaction ours = substitute_for(number, action);
  record_wanted(number, action);
  return __real_sigaction(number, &ours, NULL);
}

/* What the kernel would report, had it been given `action`. */
static struct sigaction as_stored(int number, struct sigaction action) {
  struct sigaction now = {0};
  __real_sigaction(number, NULL, &now);
  action.sa_flags |= ARCH_ACTION_FLAGS;
  action.sa_restorer = now.sa_restorer;
  sigdelset(&action.sa_mask, SIGKILL);
  sigdelset(&action.sa_mask, SIGSTOP);
  return action;
}

static int exchange(int number, const struct sigaction *action, struct sigaction *old) {
  if (__real_sigaction(number, NULL, old) < 0)
    return -1;
  if (old->sa_sigaction == our_handler)
    *old = shstk_action_wanted(number);
  if (!action)
    return 0;
  /* A vfork child has actions of its own, but shares our table with its parent. */
  if (shstk_self.in_vfork || !must_intercept(number, action))
    return __real_sigaction(number, action, NULL);
  if (install_substitute(number, action) < 0)
    return -1;
  struct sigaction stored = as_stored(number, *action);
  record_wanted(number, &stored);
  return 0;
}

int shstk_action_exchange(int number, const struct sigaction *action, struct sigaction *old) {
  if (!process_intercepts())
    return __real_sigaction(number, action, old);
  struct sigaction given, before;
  if (action)
    given = *action;
  shstk_lock(&lock);
  int result = exchange(number, action ? &given : NULL, &before);
  shstk_unlock(&lock);
  if (old && result == 0)
    *old = before;
  return result;
}

void shstk_action_reset(int number) {
  shstk_action_exchange(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
}

bool shstk_action_is_intercepted(int number) {
  struct sigaction now;
  return process_intercepts() && __real_sigaction(number, NULL, &now) == 0 &&
         (SIGNAL_BIT(number) & FATAL_SIGNALS || now.sa_sigaction == our_handler);
}

void shstk_actions_take_over(void) {
  int saved_errno = errno;
  shstk_lock(&lock);
  for (int number = 1; number < NSIG; number++) {
    struct sigaction now;
    if (exchange(number, NULL, &now) == 0 && must_intercept(number, &now))
      install_substitute(number, &now);
  }
  shstk_unlock(&lock);
  errno = saved_errno;
}

void shstk_actions_forked(void) {
  lock.held = false;
}

WRAPPER(int, sigaction, (int number, const struct sigaction *action, struct sigaction *old)) {
  return shstk_action_exchange(number, action, old);
}

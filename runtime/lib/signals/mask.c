/* Signal masks. A fault whose signal is blocked kills the process, so while the process is
 * `catching_segv`, SIGSEGV is blocked only in the thread's `segv_blocked`. */
#include <errno.h>
#include <string.h>

#include "runtime/lib/signals/signals.h"
#include "runtime/lib/stacks/overflow_timer.h"

REAL(pthread_sigmask);
REAL(sigprocmask);

static void note_one(int how, uint64_t set, int number, bool *blocked) {
  bool named = set & SIGNAL_BIT(number);
  if (how == SIG_SETMASK || (named && (how == SIG_BLOCK || how == SIG_UNBLOCK)))
    *blocked = named && how != SIG_UNBLOCK;
}

uint64_t shstk_mask_note_change(int how, uint64_t set) {
  note_one(how, set, SIGSEGV, &shstk_self.segv_blocked);
  note_one(how, set, SIGBUS, &shstk_self.bus_blocked);
  signal_fence();
  return how == SIG_UNBLOCK ? set : set & ~SIGNAL_BIT(SIGSEGV);
}

int shstk_mask_change(int how, const sigset_t *set, sigset_t *old) {
  if (!shstk_process.catching_segv)
    return __real_pthread_sigmask(how, set, old);
  overflow_timer_start_if_filling(arch_shadow_sp());
  bool was_blocked = shstk_self.segv_blocked;
  sigset_t given = {0};
  if (set)
    SIGNAL_WORD(given) = shstk_mask_note_change(how, SIGNAL_WORD(*set));
  int error = __real_pthread_sigmask(how, set ? &given : NULL, old);
  if (!error && old && was_blocked)
    sigaddset(old, SIGSEGV);
  return error;
}

uint64_t shstk_mask_exchange(const void *mask) {
  uint64_t apparent = shstk_self.segv_blocked ? SIGNAL_BIT(SIGSEGV) : 0;
  uint64_t set = 0, old = 0;
  if (mask)
    memcpy(&set, mask, sizeof set);
  if (mask && shstk_process.catching_segv)
    set = shstk_mask_note_change(SIG_SETMASK, set);
  /* The program asked for this, so it is made whatever its seccomp filter says. */
  arch_syscall(SYS_rt_sigprocmask, SIG_SETMASK, mask ? (long)&set : 0, (long)&old, sizeof set, 0,
               0);
  return old | apparent;
}

void shstk_mask_unblock_segv(void) {
  if (!shstk_process.catching_segv ||
      !SYSCALL_IS_ALLOWED(SYS_rt_sigprocmask, SIG_SETMASK, 0, 0, sizeof(uint64_t)))
    return;
  uint64_t mask = shstk_mask_exchange(NULL);
  if (mask & SIGNAL_BIT(SIGSEGV))
    shstk_mask_exchange(&mask);
}

/* Go starts a thread with every signal blocked, through libc, and then unblocks them by itself. */
void shstk_mask_reconcile(const sigset_t *interrupted) {
  if (shstk_self.bus_blocked && !sigismember(interrupted, SIGBUS))
    shstk_self.segv_blocked = shstk_self.bus_blocked = false;
}

WRAPPER(int, pthread_sigmask, (int how, const sigset_t *set, sigset_t *old)) {
  return shstk_mask_change(how, set, old);
}

WRAPPER(int, sigprocmask, (int how, const sigset_t *set, sigset_t *old)) {
  if (!shstk_process.catching_segv)
    return __real_sigprocmask(how, set, old);
  int error = shstk_mask_change(how, set, old);
  if (error)
    errno = error;
  return error ? -1 : 0;
}

/* Masks and actions that the program sets through `syscall`, in the kernel's own forms. */
#include "runtime/lib/signals/signals.h"

REAL(syscall);

struct kernel_action {
  sighandler_t handler;
  unsigned long flags;
  void (*restorer)(void);
  uint64_t mask;
};

/* Programs pass bad addresses on purpose, to learn whether they can be read. */
static bool is_usable(const void *argument, size_t size) {
  return !argument || shstk_range_readable((uintptr_t)argument, size);
}

long shstk_bare_sigprocmask(long number, int how, const uint64_t *set, uint64_t *old, size_t size) {
  if (!shstk_process.catching_segv || size != sizeof *set || !is_usable(set, size) ||
      (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK))
    return __real_syscall(number, how, set, old, size);
  bool was_blocked = shstk_self.segv_blocked;
  uint64_t given = set ? shstk_mask_note_change(how, *set) : 0;
  long result = __real_syscall(number, how, set ? &given : NULL, old, size);
  if (result == 0 && old && was_blocked)
    *old |= SIGNAL_BIT(SIGSEGV);
  return result;
}

/* The handler then returns through libc's restorer, and not the program's. */
long shstk_bare_sigaction(long number, int signal, const struct kernel_action *action,
                          struct kernel_action *old, size_t size) {
  bool is_ours = (shstk_process.catching_segv || shstk_process.recording) &&
                 size == sizeof old->mask && is_usable(action, sizeof *action) &&
                 is_usable(old, sizeof *old);
  bool blocks_segv =
      is_ours && shstk_process.catching_segv && action && action->mask & SIGNAL_BIT(SIGSEGV);
  /* libc refuses the signals that it keeps for itself. */
  if (!is_ours || (signal > SIGSYS && signal < SIGRTMIN) ||
      !(blocks_segv || shstk_action_is_intercepted(signal)))
    return __real_syscall(number, signal, action, old, size);
  struct sigaction given = {0}, before;
  if (action)
    given = (struct sigaction){
        .sa_handler = action->handler, .sa_mask = {{action->mask}}, .sa_flags = (int)action->flags};
  if (shstk_action_exchange(signal, action ? &given : NULL, &before) < 0)
    return -1;
  if (old)
    *old = (struct kernel_action){before.sa_handler, (unsigned)before.sa_flags, before.sa_restorer,
                                  SIGNAL_WORD(before.sa_mask)};
  return 0;
}

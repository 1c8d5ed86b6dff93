/* The older ways to set actions and masks. libc's versions call its sigaction and sigprocmask
 * directly, out of the wrappers' reach. */
#include <errno.h>

#include "runtime/lib/signals/signals.h"

REAL(signal);

static sighandler_t set_handler(int number, sighandler_t handler, int flags, bool masks_itself) {
  struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, old;
  if (handler == SIG_ERR || (masks_itself && sigaddset(&action.sa_mask, number) < 0)) {
    errno = EINVAL;
    return SIG_ERR;
  }
  return shstk_action_exchange(number, &action, &old) < 0 ? SIG_ERR : old.sa_handler;
}

static sighandler_t signal_as_bsd(int number, sighandler_t handler) {
  return shstk_action_is_intercepted(number) ? set_handler(number, handler, SA_RESTART, true)
                                             : __real_signal(number, handler);
}

#define SIGNAL_WRAPPER(name, function)                                                             \
  WRAPPER(sighandler_t, name, (int number, sighandler_t handler)) {                                \
    return function(number, handler);                                                              \
  }

SIGNAL_WRAPPER(signal, signal_as_bsd)
SIGNAL_WRAPPER(bsd_signal, signal_as_bsd)

WRAPPER(int, sigignore, (int number)) {
  return set_handler(number, SIG_IGN, 0, false) == SIG_ERR ? -1 : 0;
}

/* Returns whether the signal was blocked, or -1. */
static int change_one(int how, int number) {
  sigset_t set = {0}, old;
  if (sigaddset(&set, number) < 0)
    return -1;
  shstk_mask_change(how, &set, &old);
  return sigismember(&old, number);
}

WRAPPER(int, sighold, (int number)) {
  return change_one(SIG_BLOCK, number) < 0 ? -1 : 0;
}

WRAPPER(int, sigrelse, (int number)) {
  return change_one(SIG_UNBLOCK, number) < 0 ? -1 : 0;
}

WRAPPER(sighandler_t, sigset, (int number, sighandler_t handler)) {
  bool hold = handler == SIG_HOLD;
  struct sigaction action = {.sa_handler = handler}, old;
  if (shstk_action_exchange(number, hold ? NULL : &action, &old) < 0)
    return SIG_ERR;
  return change_one(hold ? SIG_BLOCK : SIG_UNBLOCK, number) > 0 ? SIG_HOLD : old.sa_handler;
}

#if LIBC_HAS_OLDEST_SIGNALS

REAL(sysv_signal);

static sighandler_t signal_as_system_v(int number, sighandler_t handler) {
  return shstk_action_is_intercepted(number)
             ? set_handler(number, handler, (int)(SA_RESETHAND | SA_NODEFER), false)
             : __real_sysv_signal(number, handler);
}

SIGNAL_WRAPPER(ssignal, signal_as_bsd)
SIGNAL_WRAPPER(sysv_signal, signal_as_system_v)
SIGNAL_WRAPPER(__sysv_signal, signal_as_system_v) /* `signal`, in a program built as strict ISO C */

static int change_first_32(int how, int mask) {
  sigset_t set = {{(unsigned)mask}}, old;
  shstk_mask_change(how, &set, &old);
  return (int)SIGNAL_WORD(old);
}

WRAPPER(int, sigblock, (int mask)) {
  return change_first_32(SIG_BLOCK, mask);
}

WRAPPER(int, sigsetmask, (int mask)) {
  return change_first_32(SIG_SETMASK, mask);
}

#endif

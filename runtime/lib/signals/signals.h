/* The runtime's use of signals, and keeping it out of the program's sight.
 *
 * While the process is `catching_segv`, SIGSEGV is always ours and never really blocked. While it
 * is `reporting`, each fatal signal that the program leaves at its default is ours. In either case,
 * we come before a handler that runs on an alternate stack. While it is `recording`, we come before
 * each handler of a fatal signal. The wrappers show the program what it set. */
#ifndef RUNTIME_LIB_SIGNALS_SIGNALS_H
#define RUNTIME_LIB_SIGNALS_SIGNALS_H

#include "runtime/lib/stacks/thread.h"
#include "runtime/lib/sys/wrap.h"

#define FATAL_SIGNALS                                                                              \
  (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) |            \
   SIGNAL_BIT(SIGABRT) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))

typedef void signal_handler(int number, siginfo_t *info, void *context);

/* The runtime's one signal handler. */
signal_handler shstk_dispatch;

/* Names the handler that the kernel is given in place of the program's actions. */
void shstk_actions_start(signal_handler *handler);

/* Takes over the signals that the process's state now calls for. */
void shstk_actions_take_over(void);

/* sigaction, as the program sees it. */
int shstk_action_exchange(int number, const struct sigaction *action, struct sigaction *old);
void shstk_action_reset(int number);

/* Whether a change to this signal's action must go through shstk_action_exchange. */
bool shstk_action_is_intercepted(int number);

/* The action that the program believes a signal has, where the kernel calls shstk_dispatch. */
struct sigaction shstk_action_wanted(int number);
void shstk_actions_forked(void);

/* pthread_sigmask, as the program sees it. */
int shstk_mask_change(int how, const sigset_t *set, sigset_t *old);

/* Notes what a change means for SIGSEGV. Returns the set to give the kernel. */
uint64_t shstk_mask_note_change(int how, uint64_t set);

/* Sets the mask to the kernel's form of one at `mask`, unless that is null. Returns the old one. */
uint64_t shstk_mask_exchange(const void *mask);

/* If the kernel has SIGSEGV blocked in this thread, leaves it blocked only in appearance. */
void shstk_mask_unblock_segv(void);

/* Forgets that SIGSEGV is blocked, if a handler's `interrupted` mask shows that the program has
 * since replaced its mask by a bare system call. */
void shstk_mask_reconcile(const sigset_t *interrupted);

/* The wrapper of `syscall` comes here for rt_sigprocmask and rt_sigaction. */
struct kernel_action;
long shstk_bare_sigprocmask(long number, int how, const uint64_t *set, uint64_t *old, size_t size);
long shstk_bare_sigaction(long number, int signal, const struct kernel_action *action,
                          struct kernel_action *old, size_t size);

/* Whether a signal came on an alternate stack of the program's that may have no room for
 * another. */
bool shstk_alternate_stack_is_nearly_full(const ucontext_t *context);

/* Makes ours the alternate stack until the running handler returns. Call it on that stack. */
void shstk_alternate_stack_replace(void);

/* Puts the program's alternate stack back after a jump out of such a handler. With a `context`,
 * that happens when the context resumes. */
void shstk_alternate_stack_restore(ucontext_t *context);

#endif

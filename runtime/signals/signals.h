/* The runtime's use of signals, and keeping it out of the program's sight.
 *
 * While the process is `guarding`, SIGSEGV is always ours and never really blocked. While it is
 * `reporting`, each fatal signal that the program leaves at its default is ours. The wrappers show
 * the program what it set. */
#ifndef SHSTK_SIGNALS_H
#define SHSTK_SIGNALS_H

#include "runtime/flow/flow.h"

/* Makes the process `guarding`, and takes the calling thread's mask in hand. */
void shstk_signals_guard(void);

/* Takes over the signals that the process's state now calls for. */
void shstk_actions_take_over(void);

/* sigaction, as the program sees it. */
int shstk_action_exchange(int number, const struct sigaction *action, struct sigaction *old);
void shstk_action_reset(int number);

/* Whether a change to this signal's action must go through shstk_action_exchange. */
bool shstk_action_concerns_us(int number);

/* The action that the program believes a signal has, where the kernel calls shstk_dispatch. */
struct sigaction shstk_action_wanted(int number);
void shstk_actions_forked(void);

/* Our handler. */
void shstk_dispatch(int number, siginfo_t *info, void *context);

/* pthread_sigmask, as the program sees it. */
int shstk_mask_change(int how, const sigset_t *set, sigset_t *old);

/* Sets the mask to the kernel's form of one at `mask`, unless that is null. Returns the old one. */
uint64_t shstk_mask_exchange(const void *mask);

/* If the kernel has SIGSEGV blocked in this thread, leaves it blocked only in appearance. */
void shstk_mask_adopt(void);

/* Maps the thread's signal stack if it has none, and makes it the alternate stack unless the
 * program has set one. */
#define SIGNAL_STACK_BYTES ((size_t)256 << 10)
void shstk_signal_stack_install(void);
void shstk_signal_stack_remove(void);
void shstk_signal_stack_unmap(char *stack);

#endif

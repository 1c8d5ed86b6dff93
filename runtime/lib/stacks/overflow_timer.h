/* The timer that has a thread look at the depth of its hardware shadow stack now and then.
 * fault/overflow_watch.c says why, and does the looking. */
#ifndef RUNTIME_LIB_STACKS_OVERFLOW_TIMER_H
#define RUNTIME_LIB_STACKS_OVERFLOW_TIMER_H

#include "runtime/lib/sys/system.h"

/* Starts this thread's timer, if the process has need of one. */
void shstk_overflow_timer_start(void);
void shstk_overflow_timer_stop(void);

/* Whether a signal is the timer's. */
bool shstk_overflow_timer_sent(const siginfo_t *info);

#endif

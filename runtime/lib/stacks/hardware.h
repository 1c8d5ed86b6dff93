/* Turning a thread's hardware shadow stack on. shstk_disable turns it off. */
#ifndef RUNTIME_LIB_STACKS_HARDWARE_H
#define RUNTIME_LIB_STACKS_HARDWARE_H

#include "runtime/lib/stacks/thread.h"

/* Turns it on with the calls under way on it, and registers the thread. Returns 0, or an error of
 * shstk_enable's with nothing changed. */
int shstk_hardware_turn_on(void);

/* Moves a new thread to a larger shadow stack, if its calls could fill the one that the kernel gave
 * it sooner than its ordinary stack. Signals must be blocked. */
void shstk_hardware_fit_to_stack(void);

/* As the thread ends, unmaps any shadow stack memory that the kernel will not. The thread then has
 * no shadow stack. */
void shstk_hardware_free_larger(void);

#endif

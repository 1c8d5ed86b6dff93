/* Turning a thread's hardware shadow stack on. shstk_disable turns it off. */
#ifndef RUNTIME_LIB_STACKS_HARDWARE_H
#define RUNTIME_LIB_STACKS_HARDWARE_H

#include "runtime/lib/stacks/thread.h"

/* Turns it on with the calls under way on it, and registers the thread. Returns 0, or an error of
 * shstk_enable's with nothing changed. */
int shstk_hardware_turn_on(void);

/* Moves a new thread to a larger one, if calls could fill the kernel's before its ordinary stack.
 * Signals must be blocked. */
void shstk_hardware_fit_to_stack(void);

/* Undoes that as the thread ends. It has no shadow stack afterwards. */
void shstk_hardware_free_larger(void);

#endif

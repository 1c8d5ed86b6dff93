/* Turning a thread's hardware shadow stack on. shstk_disable turns it off. */
#ifndef SHSTK_STACKS_HARDWARE_H
#define SHSTK_STACKS_HARDWARE_H

#include "runtime/stacks/thread.h"

/* Turns it on with the calls under way on it, and registers the thread. Returns 0, or an error of
 * shstk_enable's with nothing changed. */
int shstk_hardware_turn_on(void);

#endif

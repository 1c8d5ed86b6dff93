/* Each thread's signal stack, on which a crash can be handled when the ordinary stack is exhausted
 * or its pointer is wild. It is the alternate stack whenever the program has none. */
#ifndef RUNTIME_LIB_STACKS_SIGNAL_STACK_H
#define RUNTIME_LIB_STACKS_SIGNAL_STACK_H

#include "runtime/lib/stacks/thread.h"

/* Maps the thread's signal stack if it has none, and makes it the alternate stack unless the
 * program has set one. */
void shstk_signal_stack_install(void);
void shstk_signal_stack_remove(void);
void shstk_signal_stack_unmap(char *stack);

/* Calls a function on the signal stack, if there is one. All signals must be blocked. */
void shstk_signal_stack_call(void (*function)(void *), void *argument);

/* Makes it the alternate stack, and stores the one before in `old`, unless that is null. */
bool shstk_signal_stack_use(stack_t *old);

/* The alternate stack that the kernel has: ours, the program's, or none. */
stack_t shstk_alternate_stack_now(void);

#endif

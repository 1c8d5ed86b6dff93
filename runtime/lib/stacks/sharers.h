/* A child of clone with CLONE_VM, and no thread-local storage of its own, would push on its
 * parent's software stack while the parent does. So the thread has none for as long as such a child
 * lives. */
#ifndef RUNTIME_LIB_STACKS_SHARERS_H
#define RUNTIME_LIB_STACKS_SHARERS_H

#include <stdbool.h>

/* These enclose the call of clone. The second takes its result. */
void shstk_sharers_expect(int flags);
void shstk_sharers_add(int child);

/* Whether the thread must still do without. The hooks call this, with the vector registers live. */
bool shstk_sharers_remain(void);

#endif

/* Where a thread's own ordinary stack lies. */
#ifndef RUNTIME_LIB_STACKS_HOME_H
#define RUNTIME_LIB_STACKS_HOME_H

/* Sets the calling thread's `home_low`, `home_high` and `is_first`. The first two are equal if the
 * stack cannot be found. Safe in a handler. */
void shstk_home_find(void);

#endif

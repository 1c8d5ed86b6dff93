/* The timer that has a thread look at the depth of its hardware shadow stack now and then.
 * fault/overflow_watch.c says why, and does the looking. */
#ifndef RUNTIME_LIB_STACKS_OVERFLOW_TIMER_H
#define RUNTIME_LIB_STACKS_OVERFLOW_TIMER_H

#include "runtime/lib/stacks/thread.h"

/* A call takes at least twice as much room on the ordinary stack as on the shadow stack. So live
 * entries cannot fill more than half of it. */
static inline bool is_filling_with_dead_entries(uintptr_t shadow_sp) {
  region_t region = shstk_self.region;
  return shadow_sp && region_holds(region, shadow_sp) &&
         region_end(region) - shadow_sp > (size_without_reserve(region) + PAGE_BYTES) / 2;
}

/* Starts this thread's timer, if the process is known to leave dead entries. */
void shstk_overflow_timer_start(void);
void shstk_overflow_timer_stop(void);

/* Wrappers that programs call often use this, to notice a loop that never causes a fault. */
static inline void overflow_timer_start_if_filling(uintptr_t shadow_sp) {
  if (!is_filling_with_dead_entries(shadow_sp))
    return;
  shstk_process.jumps_unseen = true;
  shstk_overflow_timer_start();
}

/* Whether a signal is the timer's. */
bool shstk_overflow_timer_sent(const siginfo_t *info);

#endif

/* fork and vfork. */
#include <errno.h>
#include <unistd.h>

#include "runtime/lib/flow/flow.h"
#include "runtime/lib/signals/signals.h"
#include "runtime/lib/stacks/overflow_timer.h"
#include "runtime/lib/stacks/soft.h"

REAL(_Fork);

void shstk_after_fork(void) {
  shstk_records_release_others(shstk_self.record);
  shstk_thread_publish_id();
  shstk_actions_forked();
  shstk_contexts_forked();
  shstk_self.sharers = (struct sharers){0}; /* Clone children stay with the parent. */
  shstk_self.overflow_timer = 0;            /* A child has no timers. */
  shstk_overflow_timer_start();
}

/* Unlike fork, this runs no atfork handlers. */
WRAPPER(pid_t, _Fork, (void)) {
  pid_t child = __real__Fork();
  if (child == 0)
    shstk_after_fork();
  return child;
}

/* What a vfork child can change of the thread's state, which it shares. */
#define WAS_SEGV_BLOCKED 1
#define WAS_IN_VFORK 2

int shstk_vfork_begin(void) {
  int state =
      (shstk_self.segv_blocked ? WAS_SEGV_BLOCKED : 0) | (shstk_self.in_vfork ? WAS_IN_VFORK : 0);
  shstk_self.in_vfork = true;
  return state;
}

pid_t shstk_vfork_end(int result, int state, uintptr_t sp) {
  shstk_self.segv_blocked = state & WAS_SEGV_BLOCKED;
  shstk_self.in_vfork = state & WAS_IN_VFORK;
  shstk_soft_jump(soft_current(), sp);
  /* The child may have been the first to register. */
  if (!shstk_self.in_vfork)
    shstk_thread_publish_id();
  if (result >= 0)
    return result;
  errno = -result;
  return -1;
}

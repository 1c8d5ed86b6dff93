#include "runtime/lib/stacks/home.h"

#include <pthread.h>
#include <sys/resource.h>

#include "runtime/lib/stacks/thread.h"

#define LARGEST_FIRST_STACK ((uintptr_t)4 << 30)

/* The kernel leaves that much free below the stack. */
static void find_first_stack(void) {
  struct rlimit limit = {.rlim_cur = LARGEST_FIRST_STACK};
  SYSCALL(SYS_prlimit64, 0, RLIMIT_STACK, 0, &limit);
  uintptr_t size = limit.rlim_cur < LARGEST_FIRST_STACK ? limit.rlim_cur : LARGEST_FIRST_STACK;
  shstk_self.home_high = page_up(shstk_libc_first_stack_end());
  shstk_self.home_low = shstk_self.home_high > size ? shstk_self.home_high - size : 0;
  shstk_self.is_first = true;
}

void shstk_home_find(void) {
  if (shstk_self.home_high || shstk_libc_thread_stack(&shstk_self.home_low, &shstk_self.home_high))
    return;
  long tid = SYSCALL(SYS_gettid);
  if (tid > 0 && tid == SYSCALL(SYS_getpid))
    find_first_stack();
  else
    shstk_self.home_low = shstk_self.home_high = (uintptr_t)pthread_self();
}

#include "runtime/lib/stacks/overflow_timer.h"

#include <time.h>

#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

#define PERIOD_NANOSECONDS 4000000

void shstk_overflow_timer_start(void) {
  if (shstk_self.overflow_timer || !shstk_process.jumps_unseen || shstk_process.strict ||
      !shstk_process.catching_segv || shstk_self.in_vfork || !arch_shadow_sp() ||
      !SYSCALL_IS_ALLOWED(SYS_rt_sigreturn))
    return;
  struct sigevent event = {.sigev_value.sival_ptr = &shstk_process,
                           .sigev_signo = SIGSEGV,
                           .sigev_notify = SIGEV_THREAD_ID,
                           .sigev_notify_thread_id = (pid_t)SYSCALL(SYS_gettid)};
  const struct itimerspec period = {{0, PERIOD_NANOSECONDS}, {0, PERIOD_NANOSECONDS}};
  int timer = 0;
  if (SYSCALL(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer) < 0)
    return;
  shstk_self.overflow_timer = timer + 1;
  uint64_t mask = shstk_signals_block();
  shstk_region_add_reserve();
  shstk_signals_restore(mask);
  SYSCALL(SYS_timer_settime, timer, 0, &period, 0);
}

void shstk_overflow_timer_stop(void) {
  if (!shstk_self.overflow_timer || shstk_self.in_vfork)
    return;
  SYSCALL(SYS_timer_delete, shstk_self.overflow_timer - 1);
  shstk_self.overflow_timer = 0;
}

bool shstk_overflow_timer_sent(const siginfo_t *info) {
  return info->si_signo == SIGSEGV && info->si_code == SI_TIMER && info->si_ptr == &shstk_process;
}

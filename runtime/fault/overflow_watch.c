/* Keeps a shadow stack from overflowing with dead entries.
 *
 * The runtime learns of a jump that it could not wrap only when some function returns past the dead
 * entries. In a loop that catches errors none may, and the entries pile up. The overflow cannot be
 * handled, for a signal needs room on the shadow stack too. So once a program is known to make such
 * jumps, a timer of each thread's processor time has it look at its depth. Such a timer's signal
 * comes only while the thread runs, so it interrupts no system call. */
#include <time.h>

#include "runtime/fault/fault.h"
#include "runtime/unwind/calls.h"

#define PERIOD_NANOSECONDS 4000000
#define CALLERS_TO_ASK 8

void shstk_overflow_watch_start(void) {
  if (shstk_self.watch_timer || !shstk_process.jumps_unseen || shstk_process.strict ||
      !shstk_process.guarding || shstk_self.in_vfork || !read_ssp())
    return;
  struct sigevent event = {.sigev_value.sival_ptr = &shstk_process,
                           .sigev_signo = SIGSEGV,
                           .sigev_notify = SIGEV_THREAD_ID,
                           ._sigev_un._tid = (pid_t)SYSCALL(SYS_gettid)};
  const struct itimerspec period = {{0, PERIOD_NANOSECONDS}, {0, PERIOD_NANOSECONDS}};
  int timer = 0;
  if (SYSCALL(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer) < 0)
    return;
  shstk_self.watch_timer = timer + 1;
  SYSCALL(SYS_timer_settime, timer, 0, &period, 0);
}

void shstk_overflow_watch_stop(void) {
  if (!shstk_self.watch_timer || shstk_self.in_vfork)
    return;
  SYSCALL(SYS_timer_delete, shstk_self.watch_timer - 1);
  shstk_self.watch_timer = 0;
}

/* RDSSP, with any register. */
static bool reads_pointer(uintptr_t pc) {
  return shstk_function_contains(pc, "\xf3\x48\x0f\x1e\xc8", "\xff\xfe\xff\xff\xf8", 5);
}

/* A capture, a jump or an unwinder must not find the shadow stack gone midway. */
static bool is_in_use(uintptr_t pc, struct entries callers) {
  bool in_use = reads_pointer(pc);
  const uint64_t *entry;
  for (int i = 0; !in_use && i < CALLERS_TO_ASK && (entry = shstk_entries_take(&callers)); i++)
    in_use = reads_pointer(*entry - 1);
  return in_use;
}

/* A call takes twice the room on the ordinary stack, which is no larger. So live calls never fill
 * more than half. */
static bool is_filling(region_t region, uintptr_t ssp) {
  return region_holds(region, ssp) &&
         region_end(region) - ssp > (region_mapped_size(region) + PAGE_BYTES) / 2;
}

bool shstk_overflow_watch_tick(const siginfo_t *info, const ucontext_t *context) {
  if (info->si_signo != SIGSEGV || info->si_code != SI_TIMER || info->si_ptr != &shstk_process)
    return false;
  uintptr_t ssp = read_ssp(), pc = (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
  struct entries callers;
  if (ssp && is_filling(shstk_self.region, ssp) && shstk_entries_interrupted(context, &callers) &&
      !is_in_use(pc, callers))
    shstk_hardware_give_up(SHSTK_OFF_FILLED, pc);
  return true;
}

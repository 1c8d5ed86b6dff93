/* A software stack has no entries for uninstrumented code, so a crash inside libc would not show
 * the function that called it. Those frames are found by ordinary unwinding, and kept only where
 * the walk goes on to reach the very slot of the next entry.
 *
 * libgcc's unwinder trusts the stack, and may fault or hang. So it runs in a child, which shares
 * this memory. */
#include <unwind.h>

#include "runtime/capture.h"
#include "runtime/flow/flow.h"
#include "runtime/report/report.h"
#include "runtime/soft/soft.h"

#define MOST_STEPS 1024
#define DEADLINE_SECONDS 2

REAL(sigaction);

/* The return addresses that the walk met beyond the crash. One thread reports at a time. */
static struct { uintptr_t address, slot; } steps[MOST_STEPS];
static volatile size_t step_count;

static _Unwind_Reason_Code take_step(struct _Unwind_Context *frame, void *past_crash) {
  int interrupted = 0;
  uintptr_t address = _Unwind_GetIPInfo(frame, &interrupted);
  if (interrupted) {
    *(bool *)past_crash = true;
  } else if (*(bool *)past_crash) {
    steps[step_count].address = address;
    steps[step_count].slot = _Unwind_GetCFA(frame) - sizeof(void *);
    signal_fence();
    step_count++;
  }
  return step_count < MOST_STEPS ? _URC_NO_REASON : _URC_NORMAL_STOP;
}

static _Noreturn void leave(int number) {
  for (;;)
    SYSCALL(SYS_exit, number);
}

static _Noreturn __attribute__((noinline)) void walk_in_child(void) {
  static const int endings[] = {SIGSEGV, SIGBUS, SIGABRT, SIGALRM};
  uint64_t unblocked = 0;
  for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
    __real_sigaction(endings[i], &(struct sigaction){.sa_handler = leave}, NULL);
    unblocked |= SIGNAL_BIT(endings[i]);
  }
  shstk_signals_restore(~unblocked);
  SYSCALL(SYS_alarm, DEADLINE_SECONDS);
  bool past_crash = false;
  _Unwind_Backtrace(take_step, &past_crash);
  leave(0);
}

static __attribute__((noinline)) void walk(void) {
  step_count = 0;
  long child = SYSCALL(SYS_vfork);
  if (child == 0)
    walk_in_child();
  if (child > 0)
    SYSCALL(SYS_wait4, child, 0, 0, 0);
}

size_t shstk_report_frames(const ucontext_t *context, void **frames, size_t max) {
  size_t count = shstk_capture_interrupted(context, frames, max);
  struct entries entries;
  if (read_ssp() || !shstk_entries_interrupted(context, &entries))
    return count;
  walk();
  /* For a crash in a hook, frame 0 is the hook's return address already. */
  size_t next = frames[0] != (void *)context->uc_mcontext.gregs[REG_RIP];
  count = 1;
  for (const uint64_t *entry; count < max && (entry = shstk_entries_take(&entries));) {
    size_t end = next;
    while (end < step_count && steps[end].slot != soft_slot(shstk_soft_current, entry))
      end++;
    bool reached = end < step_count;
    for (; reached && next < end && count < max; next++)
      frames[count++] = (void *)steps[next].address;
    if (count < max)
      frames[count++] = (void *)*entry;
    /* Beyond a slot that it missed or that is wrong, the walk is not to be trusted. */
    next = reached && steps[end].address == *entry ? end + 1 : MOST_STEPS;
  }
  return count;
}

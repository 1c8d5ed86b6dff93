#include "coredump/cli/job.h"

#include "common/array.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static const int keys[] = {SIGINT, SIGQUIT, SIGTSTP};
static atomic_bool was_interrupted, is_asked_to_suspend, program_is_suspended;

// The request and the program's answer reach different threads, in either order.
static void suspend_if_due(void) {
  if (program_is_suspended && atomic_exchange(&is_asked_to_suspend, false))
    kill(getpid(), SIGSTOP);
}

// A signal that is not the terminal's may be for shstk-bt alone, and so has its usual effect.
static void on_key(int number, siginfo_t *info, void *context) {
  (void)context;
  if (number == SIGTSTP) {
    is_asked_to_suspend = true;
    suspend_if_due();
  } else if (info->si_code == SI_KERNEL) {
    was_interrupted = true;
  } else {
    signal(number, SIG_DFL);
    raise(number);
  }
}

void job_on_state(void *unused, enum shstk_run_state state) {
  (void)unused;
  struct sigaction wanted = {.sa_sigaction = on_key, .sa_flags = SA_SIGINFO | SA_RESTART}, old;
  struct sigaction usual = {.sa_handler = SIG_DFL};
  // The SIGQUIT that made the program crash may have yet to arrive here, so that stays caught.
  for (size_t i = 0; i < ARRAY_LENGTH(keys); i++)
    if (sigaction(keys[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
      sigaction(keys[i], state == SHSTK_RUN_OVER && keys[i] != SIGQUIT ? &usual : &wanted, NULL);
  program_is_suspended = state == SHSTK_RUN_SUSPENDED;
  suspend_if_due();
}

void job_pass_on_interrupt(const struct shstk_ending *ending) {
  if (was_interrupted && ending->kind == SHSTK_ENDING_KILLED && ending->status == SIGINT)
    raise(SIGINT);
}

// A tracer hears of each signal before its delivery. One that would dump core is never delivered:
// the thread's registers are then those that the core would have.
#include "coredump/target/run/run.h"

#include "common/array.h"
#include "coredump/target/live.h"
#include "coredump/target/proc.h"
#include "coredump/target/run/helper_thread.h"
#include "coredump/target/tracee.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
  OWN_TRACEES = __WALL | __WNOTHREAD,
  TICK_MS = 50,
  PATIENCE_MICROSECONDS = 2000000, // for a thread in uninterruptible sleep
};

// A thread, from its first stop until its end.
struct task {
  pid_t tid, process;
  bool is_held;
  struct thread_watch watch;
};

struct crashed_process {
  pid_t pid, tid;
  siginfo_t signal;
};

struct run {
  const struct run_options *options;
  struct launched first;
  bool first_is_gone, first_is_stopped;
  struct task *tasks;
  size_t task_count;
  struct crashed_process crashed; // with no `pid` until there is one
  struct helper_thread timer;
  bool timed_out;
  struct shstk_ending *ending;
  struct error *error;
  bool succeeded;
};

// It counts ticks, so that the time for which the whole job was suspended does not count.
static void *keep_time(void *argument) {
  struct run *run = argument;
  for (uint64_t left = run->options->milliseconds; left; left -= MIN(left, TICK_MS))
    if (!helper_thread_wait(&run->timer, -1, 0, (int)MIN(left, TICK_MS)))
      return NULL;
  run->timed_out = true;
  kill(run->first.pid, SIGKILL);
  return NULL;
}

static void tell(const struct run *run, enum shstk_run_state state) {
  if (run->options->on_state)
    run->options->on_state(run->options->state_context, state);
}

static struct task *find_task(const struct run *run, pid_t tid) {
  ARRAY_FOR_EACH (task, run->tasks, run->task_count)
    if (task->tid == tid)
      return task;
  return NULL;
}

static struct task *add_task(struct run *run, pid_t tid) {
  struct proc_status status;
  struct task *task = ARRAY_APPEND(run->tasks, run->task_count);
  if (!task)
    return NULL;
  *task =
      (struct task){.tid = tid, .process = proc_read_status(tid, &status) ? status.process : tid};
  if (run->options->watch)
    watch_start_thread(run->options->watch, &task->watch, task->process, tid);
  return task;
}

// Given a process's ID, this forgets all its threads: its end is reported last, and an exec ends
// the others without a report.
static void forget(struct run *run, pid_t tid) {
  size_t kept = 0;
  ARRAY_FOR_EACH (task, run->tasks, run->task_count)
    if (task->tid != tid && task->process != tid)
      run->tasks[kept++] = *task;
  run->task_count = kept;
  if (run->options->watch)
    watch_forget_process(run->options->watch, tid);
}

static void on_end(struct run *run, pid_t tid, int status) {
  forget(run, tid);
  if (tid != run->first.pid)
    return;
  helper_thread_stop(&run->timer);
  run->first_is_gone = true;
  run->ending->kind = WIFEXITED(status) ? SHSTK_ENDING_EXITED : SHSTK_ENDING_KILLED;
  run->ending->status = WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status);
}

// Before a fault that is blocked or ignored gets here, the kernel has restored its default action.
// The first process of a PID namespace survives any signal that it is merely sent.
static bool would_dump_core(const struct task *task, int number, siginfo_t *info) {
  uint64_t dumping = signal_bit(SIGQUIT) | signal_bit(SIGILL) | signal_bit(SIGTRAP) |
                     signal_bit(SIGABRT) | signal_bit(SIGBUS) | signal_bit(SIGFPE) |
                     signal_bit(SIGSEGV) | signal_bit(SIGXCPU) | signal_bit(SIGXFSZ) |
                     signal_bit(SIGSYS);
  struct proc_status status;
  return dumping & signal_bit(number) && proc_read_status(task->tid, &status) &&
         !((status.signals.caught | status.signals.ignored) & signal_bit(number)) &&
         ptrace(PTRACE_GETSIGINFO, task->tid, NULL, info) == 0 &&
         (status.own_tid != 1 || info->si_code > 0);
}

static void on_stop(struct run *run, struct task *task, int status) {
  int event = status >> 16, number = event ? 0 : WSTOPSIG(status);
  if (run->options->watch && watch_on_stop(run->options->watch, &task->watch, task->tid, status))
    number = 0;
  if (number && !run->crashed.pid && would_dump_core(task, number, &run->crashed.signal)) {
    run->crashed.pid = task->process;
    run->crashed.tid = task->tid;
  }
  task->is_held = run->crashed.pid != 0;
  if (task->is_held)
    return;
  bool is_group_stop = event == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP;
  ptrace(is_group_stop ? PTRACE_LISTEN : watch_resumption(&task->watch), task->tid, NULL,
         (uintptr_t)number);
  if (event == PTRACE_EVENT_STOP && task->process == run->first.pid &&
      is_group_stop != run->first_is_stopped) {
    run->first_is_stopped = is_group_stop;
    tell(run, is_group_stop ? SHSTK_RUN_SUSPENDED : SHSTK_RUN_RUNNING);
  }
}

// False if there was no event to take.
static bool take_event(struct run *run, int options) {
  int status;
  pid_t tid = waitpid(-1, &status, OWN_TRACEES | options);
  if (tid <= 0)
    return tid < 0 && errno == EINTR;
  if (!WIFSTOPPED(status)) {
    on_end(run, tid, status);
    return true;
  }
  if (status >> 16 == PTRACE_EVENT_EXEC)
    forget(run, tid);
  struct task *task = find_task(run, tid) ?: add_task(run, tid);
  if (task)
    on_stop(run, task, status);
  else
    run->succeeded = error_no_memory(run->error);
  return task != NULL;
}

// Returns how many of the crashed process's threads have yet to stop.
static size_t interrupt_others(struct run *run) {
  AUTO_FREE pid_t *tids = NULL;
  size_t count, running = 0;
  struct error ignored;
  if (!proc_list_threads(run->crashed.pid, &tids, &count, &ignored))
    return 0;
  ARRAY_FOR_EACH (tid, tids, count) {
    const struct task *task = find_task(run, *tid);
    if (!(task && task->is_held) && proc_read_state(*tid) != 'Z')
      running += ptrace(PTRACE_INTERRUPT, *tid, NULL, NULL) == 0;
  }
  return running;
}

static void hold_others(struct run *run) {
  for (useconds_t pause = 1, waited = 0; waited < PATIENCE_MICROSECONDS && interrupt_others(run);
       waited += pause, pause += pause / 2 + 1) {
    usleep(pause);
    while (take_event(run, WNOHANG))
      continue;
  }
}

// A process that has only just been forked is not among the tasks, and shows itself by stopping.
static void kill_all(struct run *run) {
  if (!run->first_is_gone)
    kill(run->first.pid, SIGKILL);
  ARRAY_FOR_EACH (task, run->tasks, run->task_count)
    kill(task->process, SIGKILL);
  int status;
  for (pid_t tid; (tid = waitpid(-1, &status, OWN_TRACEES)) > 0 || errno == EINTR;)
    if (tid > 0 && WIFSTOPPED(status))
      kill(tid, SIGKILL);
}

static void follow(struct run *run) {
  tell(run, SHSTK_RUN_RUNNING);
  while (!run->first_is_gone && !run->crashed.pid && take_event(run, 0))
    continue;
  helper_thread_stop(&run->timer);
  tell(run, SHSTK_RUN_OVER);
  if (run->timed_out && (!run->first_is_gone || run->ending->kind == SHSTK_ENDING_KILLED)) {
    *run->ending = (struct shstk_ending){.kind = SHSTK_ENDING_TIMED_OUT};
  } else if (run->crashed.pid) {
    hold_others(run);
    *run->ending =
        (struct shstk_ending){.kind = SHSTK_ENDING_CRASHED, .status = run->crashed.signal.si_signo};
    run->options->on_crash(run->options->crash_context, &run->crashed, run->crashed.tid);
  } else if (run->first_is_gone) {
    run->ending->killed_others = run->task_count != 0;
  } else if (run->succeeded) {
    run->succeeded = error_set(run->error, ERROR_SYSTEM, "another thread has waited for it");
  }
}

static void *trace(void *argument) {
  struct run *run = argument;
  if (!launch_start(&run->options->launch, &run->first, run->error))
    return NULL;
  run->succeeded =
      !run->options->milliseconds || helper_thread_start(&run->timer, keep_time, run, run->error);
  if (run->succeeded)
    follow(run);
  kill_all(run);
  run->succeeded &= launch_finish(&run->first, run->error);
  return NULL;
}

bool run_program(const struct run_options *options, struct shstk_ending *ending,
                 struct error *error) {
  struct run run = {.options = options, .ending = ending, .error = error};
  *ending = (struct shstk_ending){0};
  bool succeeded = tracer_run(trace, &run, error) && run.succeeded;
  free(run.tasks);
  if (!succeeded)
    *ending = (struct shstk_ending){0};
  return succeeded;
}

static bool add_thread(struct target *target, pid_t tid, struct error *error) {
  struct proc_status status;
  return !proc_read_status(tid, &status) || proc_has_ended(&status) ||
         tracee_add_thread(target, tid, &status, status.state == 't', error);
}

bool run_fill_target(const struct crashed_process *process, struct target *target,
                     struct error *error) {
  struct live *live = live_start(target, HOME_STACK_WINDOW, error);
  AUTO_FREE pid_t *tids = NULL;
  size_t count;
  if (!live || !add_thread(target, process->tid, error))
    return false;
  if (!target->thread_count)
    return error_set(error, ERROR_ABSENT, "it was killed as it crashed; run it again");
  if (!proc_list_threads(process->pid, &tids, &count, error))
    return false;
  ARRAY_FOR_EACH (tid, tids, count)
    if (*tid != process->tid && !add_thread(target, *tid, error))
      return false;
  const siginfo_t *info = &process->signal;
  target->signal =
      (struct crash_signal){info->si_signo, true, info->si_code, (uintptr_t)info->si_addr};
  if (!live_read_layout(live, process->tid, error))
    return false;
  live_copy_stacks(live);
  return true;
}

void run_release_target(struct target *target) {
  live_end_copying(target->memory.context);
}

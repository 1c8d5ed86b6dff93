// No step here needs undoing. PTRACE_SEIZE and PTRACE_INTERRUPT send no signal, and waiting with
// WNOWAIT leaves an arriving signal with the kernel. So if this process is killed, the kernel
// detaches, delivers that signal, and puts a stopped process back to sleep.
#include "coredump/target/hold.h"

#include "common/array.h"
#include "coredump/target/attach_error.h"
#include "coredump/target/proc.h"
#include "coredump/target/system_call.h"
#include "coredump/target/tracee.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
  PATIENCE_SECONDS = 2, // for a thread in uninterruptible sleep
  MAX_ROUNDS = 1000,
};

enum tracee_state {
  TRACEE_RUNNING,
  TRACEE_STOPPED,
  TRACEE_GONE,
};

struct tracee {
  pid_t tid; // first, for compare_tids
  struct proc_status status;
  enum tracee_state state;
  struct stop stop;
};

struct hold {
  pid_t pid;
  struct tracee *tracees;
  size_t count;
  struct target *target;
  bool (*work)(void *context, struct error *);
  void *context;
  struct error *error;
  bool succeeded;
};

static int compare_tids(const void *left, const void *right) {
  return *(const pid_t *)left - *(const pid_t *)right;
}

static bool has_ended(pid_t tid, struct proc_status *status) {
  return !proc_read_status(tid, status) || proc_has_ended(status);
}

static bool seize(struct hold *hold, pid_t tid) {
  struct tracee *tracee = ARRAY_APPEND(hold->tracees, hold->count);
  if (!tracee)
    return error_no_memory(hold->error);
  *tracee = (struct tracee){
      .tid = tid, .state = TRACEE_GONE, .stop = {.arch = hold->target->arch, .tid = tid}};
  if (has_ended(tid, &tracee->status))
    return true;
  if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) == 0) {
    tracee->state = TRACEE_RUNNING;
    return true;
  }
  int refusal = errno;
  return refusal == ESRCH || has_ended(tid, &tracee->status) ||
         attach_explain_error(tid, refusal, hold->error);
}

static bool seize_new_threads(struct hold *hold) {
  AUTO_FREE pid_t *tids = NULL;
  size_t count, known = hold->count;
  if (!proc_list_threads(hold->pid, &tids, &count, hold->error))
    return false;
  if (known)
    qsort(hold->tracees, known, sizeof *hold->tracees, compare_tids);
  for (size_t i = 0; i < count; i++) {
    bool is_new =
        !known || !bsearch(&tids[i], hold->tracees, known, sizeof *hold->tracees, compare_tids);
    if (is_new && !seize(hold, tids[i]))
      return false;
  }
  return true;
}

// Any thread of this program can wait for a tracee, and so take the news of its stop away.
static bool has_stopped_unseen(struct tracee *tracee) {
  siginfo_t info;
  if (ptrace(PTRACE_GETSIGINFO, tracee->tid, NULL, &info) != 0)
    return false;
  stop_note(&tracee->stop, info.si_code >> 8 == PTRACE_EVENT_STOP ? info.si_code : info.si_signo);
  return true;
}

// It collects nothing, so the tracee's parent, which may be this program, gets its exit status.
static void poll_tracee(struct tracee *tracee, bool slow) {
  siginfo_t info = {0};
  struct proc_status status;
  int options = WSTOPPED | WEXITED | WNOWAIT | WNOHANG | __WALL;
  bool failed = waitid(P_PID, (id_t)tracee->tid, &info, options) != 0;
  if (info.si_pid) {
    tracee->state = info.si_code == CLD_TRAPPED ? TRACEE_STOPPED : TRACEE_GONE;
    stop_note(&tracee->stop, info.si_status);
  } else if (has_stopped_unseen(tracee)) {
    tracee->state = TRACEE_STOPPED;
  } else if (failed || (slow && has_ended(tracee->tid, &status))) {
    tracee->state = TRACEE_GONE; // the first thread's end is not reported before the others'
  }
}

// Polls, because a thread in uninterruptible sleep may never stop.
static void stop_tracees(struct tracee *tracees, size_t count) {
  ARRAY_FOR_EACH (tracee, tracees, count)
    if (tracee->state == TRACEE_RUNNING)
      stop_request(&tracee->stop);
  useconds_t waited = 0;
  for (size_t i = 0; i < count; i++) {
    for (useconds_t pause = 1; tracees[i].state == TRACEE_RUNNING; pause += pause / 2 + 1) {
      poll_tracee(&tracees[i], pause > 1000);
      if (tracees[i].state != TRACEE_RUNNING || waited > PATIENCE_SECONDS * 1000000)
        break;
      usleep(pause);
      waited += pause;
    }
  }
}

// A thread can start another until it stops, so list them until there is none new.
static bool stop_all(struct hold *hold) {
  for (int round = 0; round < MAX_ROUNDS; round++) {
    size_t known = hold->count;
    if (!seize_new_threads(hold))
      return false;
    if (hold->count == known)
      return true;
    stop_tracees(hold->tracees + known, hold->count - known);
  }
  return error_set(hold->error, ERROR_SYSTEM,
                   "it starts threads faster than they can be stopped; send it SIGSTOP first");
}

static bool add_threads(struct hold *hold) {
  for (int first = 1; first >= 0; first--)
    ARRAY_FOR_EACH (tracee, hold->tracees, hold->count)
      if ((tracee->tid == hold->pid) == first && tracee->state != TRACEE_GONE &&
          !tracee_add_thread(hold->target, tracee->tid, &tracee->status,
                             tracee->state == TRACEE_STOPPED, hold->error))
        return false;
  return hold->target->thread_count || attach_explain_error(hold->pid, ESRCH, hold->error);
}

static void *run_tracer(void *argument) {
  struct hold *hold = argument;
  hold->succeeded = stop_all(hold) && add_threads(hold) && hold->work(hold->context, hold->error);
  ARRAY_FOR_EACH (tracee, hold->tracees, hold->count) {
    if (tracee->state != TRACEE_STOPPED)
      continue;
    stop_mend_call(&tracee->stop);
    ptrace(PTRACE_DETACH, tracee->tid, NULL, (uintptr_t)tracee->stop.signal);
  }
  return NULL;
}

bool hold_process(pid_t pid, struct target *target, bool (*work)(void *context, struct error *),
                  void *context, struct error *error) {
  struct hold hold = {
      .pid = pid, .target = target, .work = work, .context = context, .error = error};
  bool succeeded = tracer_run(run_tracer, &hold, error) && hold.succeeded;
  free(hold.tracees);
  return succeeded;
}

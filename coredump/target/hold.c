// No step here needs undoing. PTRACE_SEIZE and PTRACE_INTERRUPT send no signal, and waiting with
// WNOWAIT leaves an arriving signal with the kernel. So if this process is killed, the kernel
// detaches, delivers that signal, and puts a stopped process back to sleep.
#include "coredump/target/hold.h"

#include "coredump/target/attach_error.h"
#include "coredump/target/proc.h"
#include "symbolize/base/array.h"

#include <elf.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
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
  int signal; // that it was about to take when it stopped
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
  *tracee = (struct tracee){.tid = tid, .state = TRACEE_GONE};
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
  tracee->signal = info.si_code >> 8 == PTRACE_EVENT_STOP ? 0 : info.si_signo;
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
    bool is_ptrace_event = info.si_status >> 8;
    tracee->signal = is_ptrace_event ? 0 : info.si_status;
  } else if (has_stopped_unseen(tracee)) {
    tracee->state = TRACEE_STOPPED;
  } else if (failed || (slow && has_ended(tracee->tid, &status))) {
    tracee->state = TRACEE_GONE; // the first thread's end is not reported before the others'
  }
}

// Polls, because a thread in uninterruptible sleep may never stop.
static void stop_tracees(struct tracee *tracees, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (tracees[i].state == TRACEE_RUNNING)
      ptrace(PTRACE_INTERRUPT, tracees[i].tid, NULL, NULL);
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

static bool read_regset(const struct arch *arch, struct thread *thread, uint32_t type) {
  uint64_t words[MAX_REGSET_BYTES / WORD_BYTES];
  struct iovec vector = {words, arch_regset_size(arch, type)};
  return ptrace(PTRACE_GETREGSET, thread->tid, (uintptr_t)type, &vector) == 0 &&
         thread_read_regset(arch, thread, type, words, vector.iov_len);
}

// Asking a thread that has none makes some kernels log a warning, hence the look at its status.
static void read_shadow_pointer(const struct arch *arch, struct thread *thread,
                                const struct proc_status *status) {
  thread->pointer_state = status->shadow_stack ? POINTER_UNKNOWN : POINTER_OFF;
  if (status->shadow_stack && !read_regset(arch, thread, arch->shadow_pointer.regset) &&
      !arch->status_key && errno == EINVAL)
    thread->pointer_state = POINTER_OFF; // the kernel or the processor has none
  thread->own_tid = status->own_tid;
}

void hold_read_shadow_pointer(struct thread *thread) {
  const struct arch *arch = arch_for_machine(arch_host_machine());
  struct proc_status status;
  if (arch && proc_read_status(thread->tid, &status))
    read_shadow_pointer(arch, thread, &status);
}

static bool add_thread(struct hold *hold, const struct tracee *tracee) {
  const struct arch *arch = hold->target->arch;
  struct thread thread = {.tid = tracee->tid, .own_tid = tracee->tid, .name = tracee->status.name};
  if (tracee->state == TRACEE_STOPPED) {
    errno = 0;
    if (!read_regset(arch, &thread, NT_PRSTATUS))
      return errno == ESRCH ||
             error_set(hold->error, ERROR_UNSUPPORTED,
                       "it is a 32-bit process, and only %s are supported", arch_supported_names);
    if (arch->thread_pointer.regset != NT_PRSTATUS)
      read_regset(arch, &thread, arch->thread_pointer.regset);
    if (arch->signature_mask.name)
      read_regset(arch, &thread, arch->signature_mask.regset);
    read_shadow_pointer(arch, &thread, &tracee->status);
  }
  struct thread *added = target_add_thread(hold->target, tracee->tid, hold->error);
  if (added)
    *added = thread;
  return added != NULL;
}

static bool add_threads(struct hold *hold) {
  for (int first = 1; first >= 0; first--)
    ARRAY_FOR_EACH (tracee, hold->tracees, hold->count)
      if ((tracee->tid == hold->pid) == first && tracee->state != TRACEE_GONE &&
          !add_thread(hold, tracee))
        return false;
  return hold->target->thread_count || attach_explain_error(hold->pid, ESRCH, hold->error);
}

static void *run_tracer(void *argument) {
  struct hold *hold = argument;
  hold->succeeded = stop_all(hold) && add_threads(hold) && hold->work(hold->context, hold->error);
  for (size_t i = 0; i < hold->count; i++)
    if (hold->tracees[i].state == TRACEE_STOPPED)
      ptrace(PTRACE_DETACH, hold->tracees[i].tid, NULL, (uintptr_t)hold->tracees[i].signal);
  return NULL;
}

// The program's signal handlers must not run on a thread that it knows nothing of, unless it
// faults.
static int start_tracer(pthread_t *tracer, struct hold *hold) {
  sigset_t blocked, before;
  sigfillset(&blocked);
  sigdelset(&blocked, SIGSEGV);
  sigdelset(&blocked, SIGBUS);
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  int failure = pthread_create(tracer, NULL, run_tracer, hold);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return failure;
}

// The tracer is a thread of its own because its end is the only way to let go of a tracee that has
// not stopped.
bool hold_process(pid_t pid, struct target *target, bool (*work)(void *context, struct error *),
                  void *context, struct error *error) {
  struct hold hold = {
      .pid = pid, .target = target, .work = work, .context = context, .error = error};
  pthread_t tracer;
  int failure = start_tracer(&tracer, &hold);
  if (failure)
    return error_set(error, ERROR_SYSTEM, "cannot start a thread: %s", strerror(failure));
  int cancel_state; // the tracer uses this frame, so it must stay
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  pthread_join(tracer, NULL);
  pthread_setcancelstate(cancel_state, NULL);
  free(hold.tracees);
  return hold.succeeded;
}

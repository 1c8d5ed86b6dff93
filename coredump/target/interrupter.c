// As in hold.c, no step needs undoing: a stop is only ever looked at with WNOWAIT, so if this
// process is killed the kernel detaches, delivers any signal, and puts a stopped process back to
// sleep.
#include "coredump/target/interrupter.h"

#include "coredump/target/attach_error.h"
#include "coredump/target/tracee.h"
#include "symbolize/base/array.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
  SPIN_MICROSECONDS = 100,   // a thread on a CPU stops sooner than a sleeper would be woken
  GRACE_MICROSECONDS = 200,  // that a stopped thread waits for the others
  LONGEST_SLEEP = 10 * 1000, // in case another thread has been given our SIGCHLD
  LOOK = WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD,
};

int64_t monotonic_microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static struct interruption *find_asked(const struct interrupter *interrupter, pid_t tid) {
  ARRAY_FOR_EACH (asked, interrupter->asked, interrupter->asked_count)
    if (asked->tid == tid)
      return asked;
  return NULL;
}

static void forget(struct interrupter *interrupter, struct interruption *asked) {
  *asked = interrupter->asked[--interrupter->asked_count];
}

bool interrupter_ask(struct interrupter *interrupter, pid_t tid, struct error *error) {
  struct proc_status status;
  if (find_asked(interrupter, tid) || !proc_read_status(tid, &status) || status.state != 'R')
    return true;
  if (status.tracer != gettid() && ptrace(PTRACE_SEIZE, tid, NULL, NULL) != 0) {
    int refusal = errno;
    bool has_ended = refusal == ESRCH || !proc_read_status(tid, &status) || proc_has_ended(&status);
    // An exec gives its thread the process's ID, so this may be one that is ours already.
    if (has_ended || ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) != 0)
      return has_ended || attach_explain_error(tid, refusal, error);
  }
  struct interruption *asked = ARRAY_APPEND(interrupter->asked, interrupter->asked_count);
  if (!asked)
    return error_no_memory(error);
  *asked = (struct interruption){.tid = tid, .status = status};
  ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
  return true;
}

static void resume(const struct interrupter *interrupter, pid_t tid, int wait_status,
                   bool was_asked) {
  bool is_event = wait_status >> 8;
  int signal = wait_status & 0xff;
  if (is_event && signal != SIGTRAP) {
    ptrace(PTRACE_LISTEN, tid, NULL, NULL); // the process is stopped, and is to stay so
    return;
  }
  if (is_event && was_asked)
    tracee_restart_wait(interrupter->arch, tid);
  ptrace(PTRACE_CONT, tid, NULL, (uintptr_t)(is_event ? 0 : signal));
}

// The first thread's status is its parent's to take, and that may be this program.
static bool reap(const struct interrupter *interrupter, pid_t tid) {
  siginfo_t info;
  return tid != interrupter->pid && waitid(P_PID, (id_t)tid, &info, LOOK & ~WNOWAIT) == 0;
}

// Any stop will do, for it uses the request up. Returns how many are stopped.
static size_t look_at_asked(struct interrupter *interrupter) {
  size_t stopped = 0;
  for (size_t i = interrupter->asked_count; i-- > 0;) {
    struct interruption *asked = &interrupter->asked[i];
    siginfo_t info = {0};
    bool failed = !asked->is_stopped && waitid(P_PID, (id_t)asked->tid, &info, LOOK) != 0;
    if (failed || (info.si_pid && info.si_code != CLD_TRAPPED)) {
      interrupter->lost++;
      forget(interrupter, asked);
      continue;
    }
    if (info.si_pid) {
      asked->is_stopped = true;
      asked->wait_status = info.si_status;
    }
    stopped += asked->is_stopped;
  }
  return stopped;
}

// Deals with one thread that has a signal or has ended. False if there is none.
static bool tend(struct interrupter *interrupter) {
  siginfo_t info = {0};
  if (waitid(P_ALL, 0, &info, LOOK) != 0 || !info.si_pid)
    return false;
  if (find_asked(interrupter, info.si_pid))
    return true;
  if (info.si_code != CLD_TRAPPED)
    return reap(interrupter, info.si_pid);
  resume(interrupter, info.si_pid, info.si_status, false);
  return true;
}

static void sleep_until_news(struct interrupter *interrupter, int64_t microseconds) {
  sigset_t child;
  sigemptyset(&child);
  sigaddset(&child, SIGCHLD);
  struct timespec timeout = {.tv_nsec = MIN(microseconds, LONGEST_SLEEP) * 1000};
  interrupter->took_sigchld |= sigtimedwait(&child, NULL, &timeout) == SIGCHLD;
}

size_t interrupter_wait(struct interrupter *interrupter, int64_t deadline) {
  int64_t start = monotonic_microseconds();
  bool has_asked = interrupter->asked_count;
  for (;;) {
    size_t stopped = look_at_asked(interrupter);
    bool had_news = !stopped && tend(interrupter);
    int64_t now = monotonic_microseconds();
    if (stopped)
      deadline = MIN(deadline, now + GRACE_MICROSECONDS);
    if ((has_asked && stopped == interrupter->asked_count) || now >= deadline)
      return stopped;
    if (has_asked && now - start < SPIN_MICROSECONDS)
      sched_yield();
    else if (!had_news)
      sleep_until_news(interrupter, deadline - now);
  }
}

void interrupter_release(struct interrupter *interrupter) {
  for (size_t i = interrupter->asked_count; i-- > 0;) {
    struct interruption *asked = &interrupter->asked[i];
    if (!asked->is_stopped)
      continue;
    resume(interrupter, asked->tid, asked->wait_status, true);
    forget(interrupter, asked);
  }
}

void interrupter_close(struct interrupter *interrupter) {
  free(interrupter->asked);
  if (interrupter->took_sigchld)
    kill(getpid(), SIGCHLD);
}

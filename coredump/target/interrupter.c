// A thread is traced only from just before it is made to stop until its stacks have been copied. A
// traced thread is woken even by the signals that it ignores, and must wait for its tracer at each.
//
// It is stopped by a trigger, which trigger.c explains. Where there can be none, PTRACE_INTERRUPT
// has to do, and that ends a system call as a signal would. So a thread that has been seen in a
// fragile call is spared. Any other may enter one just as it is stopped. That call is started
// again where system_call.c can do so safely, and otherwise the thread is spared from then on.
//
// As in hold.c, no step needs undoing: a stop is only ever looked at with WNOWAIT, so if this
// process is killed the kernel detaches, delivers any signal, and puts a stopped process back to
// sleep.
#include "coredump/target/interrupter.h"

#include "common/array.h"
#include "coredump/target/attach_error.h"
#include "coredump/target/system_call.h"
#include "coredump/target/tracee.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
  SPIN_MICROSECONDS = 100,   // a thread on a CPU stops sooner than a sleeper would be woken
  GRACE_MICROSECONDS = 200,  // that a stopped thread waits for the others
  LONGEST_SLEEP = 10 * 1000, // in case another thread has been given our SIGCHLD
  MOST_WRONG_STOPS = 8,
  WORKING_BEATS = 5,   // more than it takes to fall asleep
  MOST_REFUSALS = 100, // with no sample between them
  LOOK = WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD,
};

static bool is_asked(const struct interrupter *interrupter, pid_t tid) {
  ARRAY_FOR_EACH (asked, interrupter->asked, interrupter->asked_count)
    if (asked->tid == tid)
      return true;
  return false;
}

static void forget(struct interrupter *interrupter, struct interruption *asked) {
  trigger_close(&asked->trigger);
  interrupter->has_strays |= asked->is_traced;
  *asked = interrupter->asked[--interrupter->asked_count];
}

// Threads with no trigger.

static bool is_spared(const struct interrupter *interrupter, pid_t tid) {
  ARRAY_FOR_EACH (spared, interrupter->spared, interrupter->spared_count)
    if (*spared == tid)
      return true;
  return false;
}

void interrupter_observe(struct interrupter *interrupter, pid_t tid) {
  struct system_call call;
  if (!is_spared(interrupter, tid) && system_call_read(tid, &call) &&
      system_call_is_fragile(interrupter->arch, &call))
    ARRAY_PUSH(interrupter->spared, interrupter->spared_count, tid);
}

// Asking.

// libc blocks every signal for a moment as it starts a thread or a process, its own two as well.
static bool lacks_signal_for_good(const struct proc_status *status) {
  return !trigger_choose_signal(status) && !(status->signals.blocked & SIGNALS_OF_LIBC);
}

void interrupter_try_triggers(struct interrupter *interrupter, const pid_t *tids, size_t count) {
  interrupter->beat = trigger_measure_beat();
  struct trigger trigger = {.tid = gettid(), .signal = SIGURG, .beat = interrupter->beat};
  if (!trigger_by_clock(&trigger)) {
    interrupter->trigger_refusal = errno;
    return;
  }
  interrupter->lacks_probe =
      !interrupter->arch->breakpoint_length || !trigger_add_probe(&trigger, interrupter->arch);
  trigger_close(&trigger);
  struct proc_status status;
  ARRAY_FOR_EACH (tid, tids, count)
    interrupter->lacks_signal |= proc_read_status(*tid, &status) && lacks_signal_for_good(&status);
}

// A refusal costs only a sample, since the thread may be ending, or another sampler may have it.
static bool seize(struct interrupter *interrupter, struct interruption *asked) {
  asked->is_traced = ptrace(PTRACE_SEIZE, asked->tid, NULL, NULL) == 0;
  interrupter->refusals += !asked->is_traced && errno == EPERM;
  return asked->is_traced;
}

static bool start(struct interrupter *interrupter, struct interruption *asked) {
  struct trigger *trigger = &asked->trigger;
  if (trigger->signal) {
    bool is_ready = trigger_by_clock(trigger);
    interrupter->refusals += !is_ready && errno == EACCES;
    if (is_ready && !interrupter->lacks_probe)
      trigger_add_probe(trigger, interrupter->arch);
    if (!is_ready || !seize(interrupter, asked))
      return false;
    trigger_arm(trigger);
    return true;
  }
  interrupter_observe(interrupter, asked->tid);
  if (is_spared(interrupter, asked->tid)) {
    interrupter->has_spared = true;
    return false;
  }
  return seize(interrupter, asked) && stop_request(&asked->stop);
}

bool interrupter_ask(struct interrupter *interrupter, pid_t tid, struct error *error) {
  struct proc_status status;
  if (is_asked(interrupter, tid) || !proc_read_status(tid, &status) || status.state != 'R')
    return true;
  if (interrupter->refusals >= MOST_REFUSALS)
    return attach_explain_error(tid, EPERM, error);
  struct interruption *asked = ARRAY_APPEND(interrupter->asked, interrupter->asked_count);
  if (!asked)
    return error_no_memory(error);
  int signal = interrupter->trigger_refusal ? 0 : trigger_choose_signal(&status);
  *asked =
      (struct interruption){.tid = tid,
                            .status = status,
                            .stop = {.arch = interrupter->arch, .tid = tid},
                            .trigger = {.tid = tid, .signal = signal, .beat = interrupter->beat},
                            .since = monotonic_microseconds()};
  bool lacks_signal = !interrupter->trigger_refusal && lacks_signal_for_good(&status);
  interrupter->lacks_signal |= lacks_signal;
  if ((signal || lacks_signal || interrupter->trigger_refusal) && start(interrupter, asked))
    return true;
  interrupter->lost++;
  forget(interrupter, asked);
  return true;
}

// Waiting.

// Changes to a breakpoint if the thread has been found in the kernel. The caller must arm that.
static bool aim_at_return(const struct interrupter *interrupter, struct interruption *asked) {
  struct trigger *trigger = &asked->trigger;
  struct kernel_entry entry;
  struct system_call call;
  if (!interrupter->arch->breakpoint_length)
    return false;
  // With no probe, a clock that is overdue shows that the time goes to the kernel. The call can
  // then be found only while the thread is asleep in it.
  if (interrupter->lacks_probe && trigger->stage == TRIGGER_CLOCK && !asked->is_stopped &&
      trigger_time_run(trigger) > 3 * trigger->period && system_call_read(asked->tid, &call))
    entry = (struct kernel_entry){call.pc, call.stack_pointer};
  else if (!trigger_read_probe(trigger, &entry))
    return false;
  asked->since = monotonic_microseconds();
  asked->time_run = 0;
  return trigger_at_return(trigger, interrupter->arch, entry);
}

// For a thread that has not stopped yet. False if it is not to be waited for any longer.
static bool advance(const struct interrupter *interrupter, struct interruption *asked) {
  const struct trigger *trigger = &asked->trigger;
  if (aim_at_return(interrupter, asked))
    trigger_arm(trigger);
  int64_t now = monotonic_microseconds();
  if ((uint64_t)(now - asked->since) * 1000 < TRIGGER_PATIENCE * trigger->beat)
    return true;
  asked->since = now;
  char state = proc_read_state(asked->tid);
  if (trigger->stage == TRIGGER_NONE)
    return state && state != 'Z';
  // A call that sleeps and works in turn is waited for, and one that only sleeps is not.
  uint64_t before = asked->time_run;
  asked->time_run = trigger_time_run(trigger);
  return state == 'R' || asked->time_run > before + trigger->beat * WORKING_BEATS;
}

static bool is_elsewhere(const struct interrupter *interrupter, const struct interruption *asked) {
  struct thread thread = {.tid = asked->tid};
  return asked->trigger.stage == TRIGGER_BREAKPOINT &&
         tracee_read_registers(interrupter->arch, &thread) &&
         (thread.registers.value[REGISTER_SP] != asked->trigger.entry.stack_pointer ||
          thread.registers.value[REGISTER_PC] != asked->trigger.entry.pc);
}

// The call that the probe found may have returned before the breakpoint was set. Then the next one
// from the same place and depth stands for it. False if there seems to be none.
static bool wait_for_next_call(struct interruption *asked) {
  if (++asked->wrong_stops == MOST_WRONG_STOPS ||
      trigger_time_run(&asked->trigger) >= asked->trigger.period) {
    trigger_close(&asked->trigger);
    asked->is_traced = ptrace(PTRACE_DETACH, asked->tid, NULL, NULL) != 0;
    return false;
  }
  trigger_arm(&asked->trigger);
  return ptrace(PTRACE_CONT, asked->tid, NULL, NULL) == 0;
}

// A stop that is not the trigger's will do as well.
static bool take_stop(const struct interrupter *interrupter, struct interruption *asked,
                      int wait_status) {
  stop_note(&asked->stop, wait_status);
  siginfo_t info;
  bool is_ours = asked->stop.signal && ptrace(PTRACE_GETSIGINFO, asked->tid, NULL, &info) == 0 &&
                 trigger_has_sent(&asked->trigger, &info);
  asked->is_stopped = true;
  if (is_ours && !interrupter->is_ending) {
    aim_at_return(interrupter, asked);
    asked->is_stopped = !is_elsewhere(interrupter, asked);
  }
  if (!asked->is_stopped)
    return wait_for_next_call(asked);
  trigger_disarm(&asked->trigger);
  if (is_ours)
    asked->stop.signal = 0;
  return true;
}

// False if the thread is not to be waited for any longer.
static bool look_at(const struct interrupter *interrupter, struct interruption *asked) {
  siginfo_t info = {0};
  if (waitid(P_PID, (id_t)asked->tid, &info, LOOK) != 0)
    return false; // An exec has given it the process's ID.
  if (!info.si_pid)
    return interrupter->is_ending || advance(interrupter, asked);
  if (info.si_code == CLD_TRAPPED)
    return take_stop(interrupter, asked, info.si_status);
  // The first thread's status is its parent's to take, and that may be this program.
  if (asked->tid != interrupter->pid)
    asked->is_traced = waitid(P_PID, (id_t)asked->tid, &info, LOOK & ~WNOWAIT) != 0;
  return false;
}

// Returns how many are stopped.
static size_t look_at_asked(struct interrupter *interrupter) {
  size_t stopped = 0;
  for (size_t i = interrupter->asked_count; i-- > 0;) {
    struct interruption *asked = &interrupter->asked[i];
    if (asked->is_stopped || look_at(interrupter, asked)) {
      stopped += asked->is_stopped;
    } else {
      interrupter->lost++;
      forget(interrupter, asked);
    }
  }
  return stopped;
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
    int64_t now = monotonic_microseconds();
    if (stopped)
      deadline = MIN(deadline, now + GRACE_MICROSECONDS);
    if ((has_asked && stopped == interrupter->asked_count) || now >= deadline)
      return stopped;
    // No signal tells that a thread has fallen asleep.
    bool must_poll = has_asked && interrupter->lacks_probe && interrupter->arch->breakpoint_length;
    if (has_asked && now - start < SPIN_MICROSECONDS)
      sched_yield();
    else
      sleep_until_news(interrupter, must_poll ? MIN(deadline - now, now - start) : deadline - now);
  }
}

// Letting go.

void interrupter_release(struct interrupter *interrupter) {
  for (size_t i = interrupter->asked_count; i-- > 0;) {
    struct interruption *asked = &interrupter->asked[i];
    if (!asked->is_stopped)
      continue;
    interrupter->refusals = 0;
    if (!stop_mend_call(&asked->stop))
      ARRAY_PUSH(interrupter->spared, interrupter->spared_count, asked->tid);
    asked->is_traced = ptrace(PTRACE_DETACH, asked->tid, NULL, (uintptr_t)asked->stop.signal) != 0;
    forget(interrupter, asked);
  }
}

void interrupter_abandon(struct interrupter *interrupter) {
  ARRAY_FOR_EACH (asked, interrupter->asked, interrupter->asked_count)
    trigger_disarm(&asked->trigger);
  interrupter->is_ending = true;
  interrupter->lost += look_at_asked(interrupter);
  interrupter_release(interrupter);
  interrupter->lost += interrupter->asked_count;
  while (interrupter->asked_count)
    forget(interrupter, interrupter->asked);
  interrupter->has_strays = interrupter->is_ending = false;
}

void interrupter_close(struct interrupter *interrupter) {
  free(interrupter->asked);
  free(interrupter->spared);
  if (interrupter->took_sigchld)
    kill(getpid(), SIGCHLD);
}

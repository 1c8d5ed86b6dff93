// Holding a process from inside a program that has children, threads and signal handlers of its
// own.
#include "coredump/target/hold.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

enum {
  EXIT_CODE = 42,
  ROUNDS = 200,
};

struct child {
  pid_t pid;
  int socket;                 // it exits once it can read from this
  pthread_barrier_t *meeting; // or NULL: where it is held until the other is too
  bool was_stopped, signals_were_blocked;
  int status;
};

static struct child start_child(void) {
  int ends[2];
  assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
  pid_t pid = fork();
  assert_true(pid >= 0);
  if (!pid) {
    char byte;
    close(ends[0]);
    _exit(read(ends[1], &byte, 1) == 1 ? EXIT_CODE : 1);
  }
  close(ends[1]);
  return (struct child){.pid = pid, .socket = ends[0]};
}

static void release(struct child *child) {
  assert_int_equal(write(child->socket, "", 1), 1);
  close(child->socket);
}

static void *wait_for_exit(void *context) {
  struct child *child = context;
  while (waitpid(child->pid, &child->status, 0) == child->pid && WIFSTOPPED(child->status))
    continue;
  return NULL;
}

static bool while_held(void *context, struct error *error) {
  (void)error;
  struct child *child = context;
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, NULL, &mask);
  child->signals_were_blocked = sigismember(&mask, SIGCHLD) && sigismember(&mask, SIGINT);
  if (child->meeting)
    pthread_barrier_wait(child->meeting);
  return true;
}

static void *hold(void *context) {
  struct child *child = context;
  struct warnings warnings = {0};
  struct error error;
  struct target *target = target_open(&warnings, &error);
  bool was_held = target_set_machine(target, arch_host_machine(), &error) &&
                  hold_process(child->pid, target, while_held, child, &error);
  if (!was_held && child->meeting)
    pthread_barrier_wait(child->meeting);
  child->was_stopped = was_held && target->threads[0].registers.known;
  target_close(target);
  return NULL;
}

static void two_threads_hold_two_children_and_get_their_statuses(void **state) {
  (void)state;
  struct child children[] = {start_child(), start_child()};
  pthread_barrier_t meeting;
  pthread_barrier_init(&meeting, NULL, 2);
  children[0].meeting = children[1].meeting = &meeting;
  pthread_t other;
  assert_int_equal(pthread_create(&other, NULL, hold, &children[1]), 0);
  hold(&children[0]);
  pthread_join(other, NULL);
  for (struct child *child = children; child < children + 2; child++) {
    release(child);
    wait_for_exit(child);
    assert_true(child->was_stopped);
    assert_true(child->signals_were_blocked);
    assert_int_equal(child->status, W_EXITCODE(EXIT_CODE, 0));
  }
}

// The waiting thread usually, but not always, collects the stop first.
static void a_thread_that_waits_for_the_child_does_not_hide_its_stop(void **state) {
  (void)state;
  struct child child = start_child();
  pthread_t waiter;
  assert_int_equal(pthread_create(&waiter, NULL, wait_for_exit, &child), 0);
  int round = 0;
  do
    hold(&child);
  while (child.was_stopped && ++round < ROUNDS);
  release(&child);
  pthread_join(waiter, NULL);
  assert_int_equal(round, ROUNDS);
  assert_int_equal(child.status, W_EXITCODE(EXIT_CODE, 0));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(two_threads_hold_two_children_and_get_their_statuses),
      cmocka_unit_test(a_thread_that_waits_for_the_child_does_not_hide_its_stop),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

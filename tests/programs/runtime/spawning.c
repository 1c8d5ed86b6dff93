/* Threads and processes, and the registry's account of them. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#include "case.h"
#include "registry.h"

static int exit_status(pid_t child) {
  int status;
  CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status));
  return WEXITSTATUS(status);
}

FRAME static void check_record(void) {
  CHECK_TRACE();
  const struct shstk_thread *record = own_record();
  CHECK(record && record->kind == (hardware_is_on() ? SHSTK_KIND_HARDWARE : SHSTK_KIND_SOFTWARE));
  uintptr_t pointer = hardware_pointer() ?: (uintptr_t)record->software->first;
  CHECK(pointer - (uintptr_t)record->address < record->size);
}

FRAME static void exec_shell(void) {
  CHECK_TRACE();
  execl("/bin/sh", "sh", "-c", "exit 5", NULL);
}

CASE(process_vfork) {
  for (int round = 0; round < 2; round++) {
    pid_t child = vfork();
    if (child == 0) {
      descend(3, exec_shell);
      _exit(1);
    }
    CHECK_TRACE();
    CHECK(exit_status(child) == 5);
  }
  check_record();
}

CASE(process_spawn_system_and_popen) {
  pid_t child;
  char *arguments[] = {"sh", "-c", "exit 6", NULL};
  CHECK(posix_spawnp(&child, "sh", NULL, NULL, arguments, environ) == 0);
  CHECK(exit_status(child) == 6);
  CHECK(posix_spawn(&child, "/no/such/program", NULL, NULL, arguments, environ) != 0);
  CHECK(WEXITSTATUS(system("exit 7")) == 7);
  FILE *pipe = popen("echo x", "r");
  char line[8];
  CHECK(fgets(line, sizeof line, pipe) && strcmp(line, "x\n") == 0 && pclose(pipe) == 0);
  CHECK_TRACE();
}

static sem_t arrived, dismissed;

FRAME static void *wait_to_be_dismissed(void *unused) {
  check_record();
  sem_post(&arrived);
  sem_wait(&dismissed);
  return unused;
}

static void start_waiting(pthread_t *threads, int count) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 1 << 17);
  for (int i = 0; i < count; i++) {
    CHECK(pthread_create(&threads[i], &small, wait_to_be_dismissed, NULL) == 0);
    sem_wait(&arrived);
  }
}

static void dismiss(const pthread_t *threads, int count) {
  for (int i = 0; i < count; i++)
    sem_post(&dismissed);
  for (int i = 0; i < count; i++)
    CHECK(pthread_join(threads[i], NULL) == 0);
}

CASE(threads_come_and_go) {
  enum {
    COUNT = 2 * SHSTK_THREADS_PER_BLOCK + 5
  };
  pthread_t threads[COUNT];
  int mappings[2];
  check_record();
  for (int round = 0; round < 2; round++) {
    start_waiting(threads, COUNT);
    CHECK(count_records() == COUNT + 1);
    dismiss(threads, COUNT);
    CHECK(count_records() == 1);
    mappings[round] = count_mappings();
  }
  CHECK(mappings[1] < mappings[0] + 5);
}

FRAME static void check_alone(void) {
  check_record();
  CHECK(count_records() == 1);
}

CASE(process_fork) {
  pthread_t threads[3];
  check_record();
  start_waiting(threads, 3);
  CHECK(status_of(check_alone) == 0);
  pid_t child = _Fork();
  if (child == 0) {
    check_alone();
    _exit(0);
  }
  CHECK(exit_status(child) == 0 && count_records() == 4);
  dismiss(threads, 3);
}

FRAME static void *check_deep_down(void *unused) {
  descend(600, check_record);
  return unused;
}

CASE(thread_opens_no_file) {
  struct sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, filter}) == 0);
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, check_deep_down, NULL) == 0);
  CHECK(pthread_join(thread, NULL) == 0);
}

FRAME static int c11_thread(void *unused) {
  (void)unused;
  check_record();
  return -3;
}

CASE(thread_of_c11) {
  thrd_t thread;
  int result;
  CHECK(thrd_create(&thread, c11_thread, NULL) == thrd_success);
  CHECK(thrd_join(thread, &result) == thrd_success && result == -3);
}

static int cleanups;

FRAME static void clean_up(void *unused) {
  (void)unused;
  cleanups++;
}

FRAME static void exit_thread(void) {
  pthread_exit(&cleanups);
}

FRAME static void await_cancellation(void) {
  sem_post(&arrived);
  for (;;)
    pause();
}

FRAME static void *end_under_cleanups(void *ending) {
  pthread_cleanup_push(clean_up, NULL);
  pthread_cleanup_push(clean_up, NULL);
  descend(5, (void (*)(void))ending);
  pthread_cleanup_pop(0);
  pthread_cleanup_pop(0);
  return NULL;
}

CASE(thread_exit_and_cancellation) {
  pthread_t thread;
  void *result;
  check_record();
  CHECK(pthread_create(&thread, NULL, end_under_cleanups, (void *)exit_thread) == 0);
  CHECK(pthread_join(thread, &result) == 0 && result == &cleanups && cleanups == 2);
  CHECK(pthread_create(&thread, NULL, end_under_cleanups, (void *)await_cancellation) == 0);
  sem_wait(&arrived);
  CHECK(pthread_cancel(thread) == 0);
  CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED && cleanups == 4);
  CHECK(count_records() == 1);
}

static pthread_key_t key;

FRAME static void destroy(void *value) {
  (void)value;
  check_record();
  cleanups++;
}

FRAME static void *set_key(void *value) {
  pthread_setspecific(key, value);
  /* A hardware stack keeps the entries that this abandons. */
  if (!hardware_is_on())
    descend(3, exit_thread);
  return NULL;
}

CASE(thread_destructors_have_traces) {
  pthread_t thread;
  CHECK(pthread_key_create(&key, destroy) == 0);
  CHECK(pthread_create(&thread, NULL, set_key, &key) == 0);
  CHECK(pthread_join(thread, NULL) == 0 && cleanups == 1);
}

FRAME static void *vanish(void *unused) {
  check_record();
  syscall(SYS_exit, 0);
  return unused;
}

CASE(threads_that_vanish_are_reaped) {
  for (int i = 0; i < 3 * SHSTK_THREADS_PER_BLOCK; i++) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, vanish, NULL) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
  }
  CHECK(count_records() <= SHSTK_THREADS_PER_BLOCK);
}

FRAME static void on_timer(union sigval unused) {
  (void)unused;
  check_record();
  sem_post(&arrived);
}

/* libc starts this thread by itself. */
CASE(thread_not_seen_to_start) {
  timer_t timer;
  struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_timer};
  CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
  CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL) == 0);
  sem_wait(&arrived);
}

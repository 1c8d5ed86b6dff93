/* Each way to block SIGSEGV, or to handle it, and then a jump that the runtime learns of only by
 * that signal. Built without -fcf-protection, so that __builtin_longjmp leaves the shadow stack
 * behind. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "case.h"

static __thread void *target[5];
static volatile int jumps;

FRAME static void leap(void) {
  __builtin_longjmp(target, 1);
}

FRAME static void catch_one(void) {
  if (!__builtin_setjmp(target))
    descend(3, leap);
  jumps++;
}

static bool seems_blocked(void) {
  sigset_t mask;
  CHECK(pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0);
  return sigismember(&mask, SIGSEGV);
}

FRAME static void jump_in_handler(int number) {
  (void)number;
  catch_one();
  CHECK(seems_blocked());
}

int __ppoll_chk(struct pollfd *, nfds_t, const struct timespec *, const sigset_t *, size_t);

static int wait_under(const sigset_t *mask, int how) {
  struct epoll_event event;
  switch (how) {
  case 0:
    return sigsuspend(mask);
  case 1:
    return ppoll(NULL, 0, NULL, mask);
  case 2:
    return __ppoll_chk(NULL, 0, NULL, mask, 0);
  case 3:
    return pselect(0, NULL, NULL, NULL, NULL, mask);
  case 4:
    return epoll_pwait(epoll_create1(0), &event, 1, -1, mask);
  default:
#if __GLIBC_PREREQ(2, 35)
    return epoll_pwait2(epoll_create1(0), &event, 1, NULL, mask);
#else
    return sigsuspend(mask);
#endif
  }
}

CASE(by_the_mask_of_a_wait) {
  sigset_t mask;
  sigemptyset(&mask);
  sigaddset(&mask, SIGUSR1);
  sigprocmask(SIG_BLOCK, &mask, NULL);
  sigfillset(&mask);
  sigdelset(&mask, SIGUSR1);
  handle(SIGUSR1, jump_in_handler, 0);
  for (int how = 0; how < 6; how++) {
    raise(SIGUSR1);
    while (jumps == how) /* A tick of the runtime's timer may come first. */
      CHECK(wait_under(&mask, how) < 0 && errno == EINTR);
    CHECK(jumps == how + 1 && !seems_blocked());
  }
}

static sem_t has_run;

FRAME static void on_timer(union sigval value) {
  catch_one();
  CHECK(value.sival_ptr == &has_run && seems_blocked() && hardware_is_on());
  sem_post(&has_run);
}

CASE(in_the_thread_of_a_timer) {
  sem_init(&has_run, 0, 0);
  for (int i = 0; i < 40; i++) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_value.sival_ptr = &has_run};
    event.sigev_notify_function = on_timer;
    timer_t timer;
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(event.sigev_notify_function == on_timer);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL) == 0);
    CHECK(sem_wait(&has_run) == 0 && timer_delete(timer) == 0);
  }
}

CASE(by_the_system_call) {
  uint64_t all = UINT64_MAX, before, during;
  CHECK(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, &before, sizeof all) == 0);
  catch_one();
  CHECK(seems_blocked());
  CHECK(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, &during, sizeof all) == 0);
  CHECK(during >> (SIGSEGV - 1) & 1 && !seems_blocked());
  CHECK(syscall(SYS_rt_sigprocmask, SIG_BLOCK, 8, NULL, sizeof all) < 0 && errno == EFAULT);
}

static void count(int number) {
  jumps += 100 * (number == SIGSEGV);
}

CASE(a_handler_that_is_set_by_the_system_call) {
  struct {
    void (*handler)(int);
    unsigned long flags, restorer, mask;
  } action = {.handler = count}, old;
  CHECK(syscall(SYS_rt_sigaction, SIGSEGV, &action, &old, 8) == 0 && old.handler == SIG_DFL);
  catch_one();
  raise(SIGSEGV);
  CHECK(jumps == 101);
  CHECK(syscall(SYS_rt_sigaction, SIGSEGV, NULL, &old, 8) == 0 && old.handler == count);
}

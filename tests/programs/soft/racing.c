/* Threads, contexts and signals all at once, for a machine with several processors. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/time.h>
#include <ucontext.h>

#include "runtime/case.h"

#define STACK_BYTES ((size_t)1 << 17)

static atomic_long interruptions;

FRAME static void capture_some(void) {
  void *frames[8];
  shstk_capture(frames, 8);
}

FRAME static void interrupt(int number) {
  (void)number;
  descend(3, capture_some);
  interruptions++;
}

FRAME static void check(void) {
  CHECK_TRACE();
}

FRAME static void work(void) {
  for (int depth = 0; depth < 40; depth++)
    descend(depth, depth % 8 ? capture_some : check);
}

FRAME static void *work_in_contexts(void *stack) {
  ucontext_t home, away;
  for (int round = 0; round < 3; round++) {
    getcontext(&away);
    away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    away.uc_link = &home;
    makecontext(&away, work, 0);
    CHECK(swapcontext(&home, &away) == 0);
    work();
  }
  CHECK(own_record());
  return NULL;
}

static void *start_workers(void *unused) {
  void *stack = malloc(STACK_BYTES);
  for (int round = 0; round < 150 || interruptions < 1000; round++) {
    pthread_t worker;
    CHECK(pthread_create(&worker, NULL, work_in_contexts, stack) == 0);
    CHECK(pthread_join(worker, NULL) == 0);
  }
  free(stack);
  return unused;
}

CASE(threads_contexts_and_signals_race) {
  pthread_t starters[4];
  handle(SIGALRM, interrupt, SA_RESTART);
  for (int i = 0; i < 4; i++)
    CHECK(pthread_create(&starters[i], NULL, start_workers, NULL) == 0);
  /* The kernel would choose this thread for every signal. */
  sigset_t alarm;
  sigemptyset(&alarm);
  sigaddset(&alarm, SIGALRM);
  pthread_sigmask(SIG_BLOCK, &alarm, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, NULL);
  for (int i = 0; i < 4; i++)
    CHECK(pthread_join(starters[i], NULL) == 0);
  CHECK(count_records() == 1);
}

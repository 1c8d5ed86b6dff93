/* makecontext and its kin. */
#include <fenv.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "case.h"
#include "registry.h"

#define STACK_BYTES ((size_t)1 << 16)

static ucontext_t home, first, second;
static int steps;

static void prepare(ucontext_t *context, void *stack, size_t size, ucontext_t *successor) {
  CHECK(getcontext(context) == 0);
  context->uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
  context->uc_link = successor;
}

static void make(ucontext_t *context, void (*function)(void), void *stack, ucontext_t *successor) {
  prepare(context, stack, STACK_BYTES, successor);
  makecontext(context, function, 0);
}

FRAME static void yield(void) {
  steps++;
  CHECK(swapcontext(&first, &home) == 0);
  CHECK_TRACE();
}

FRAME static void yield_thrice(void) {
  for (int depth = 0; depth < 3; depth++)
    descend(depth * 100, yield);
}

FRAME static void resume(void) {
  CHECK(swapcontext(&home, &first) == 0);
  CHECK_TRACE();
}

CASE(context_swaps) {
  char higher[STACK_BYTES];
  void *stacks[] = {malloc(STACK_BYTES), higher};
  for (int i = 0; i < 2; i++) {
    make(&first, yield_thrice, stacks[i], &home);
    for (int depth = 0; depth < 4; depth++)
      descend(depth, resume);
  }
  CHECK(steps == 6);
  free(stacks[0]);
}

FRAME static void take_nine(long a, long b, long c, long d, long e, long f, long g, long h,
                            long i) {
  CHECK(a == 1 && b == 2 && c == 3 && d == 4 && e == 5 && f == 6 && g == 7 && h == 8);
  CHECK(i == 1L << 40 && (uintptr_t)__builtin_frame_address(0) % 16 == 0);
  steps++;
}

FRAME static void count(void) {
  CHECK_TRACE();
  steps++;
}

CASE(context_arguments_and_successors) {
  static char stacks[2][STACK_BYTES];
  prepare(&first, stacks[0], STACK_BYTES - 3, &second);
  makecontext(&first, (void (*)(void))take_nine, 9, 1L, 2L, 3L, 4L, 5L, 6L, 7L, 8L, 1L << 40);
  make(&second, count, stacks[1], &home);
  resume();
  CHECK(steps == 2);
}

FRAME static void run_without_successor(void) {
  static char stack[STACK_BYTES];
  make(&first, count, stack, NULL);
  setcontext(&first);
  CHECK(false);
}

CASE(context_without_successor_exits) {
  CHECK(status_of(run_without_successor) == 0);
}

FRAME static void go_home(void) {
  setcontext(&home);
}

CASE(context_set_as_a_jump) {
  CHECK(getcontext(&home) == 0);
  CHECK_TRACE();
  if (steps++ < 3)
    descend(300, go_home);
}

FRAME static void change_modes(void) {
  sigset_t mask;
  sigprocmask(SIG_BLOCK, NULL, &mask);
  CHECK(sigismember(&mask, SIGUSR1) && sigismember(&mask, SIGSEGV));
  fesetround(FE_UPWARD);
  yield();
  CHECK(fegetround() == FE_UPWARD);
}

CASE(context_keeps_mask_and_rounding) {
  static char stack[STACK_BYTES];
  make(&first, change_modes, stack, &home);
  sigaddset(&first.uc_sigmask, SIGUSR1);
  sigaddset(&first.uc_sigmask, SIGSEGV);
  resume();
  sigset_t mask;
  sigprocmask(SIG_BLOCK, NULL, &mask);
  CHECK(!sigismember(&mask, SIGUSR1) && !sigismember(&mask, SIGSEGV));
  CHECK(fegetround() == FE_TONEAREST);
  resume();
}

FRAME static void note_region(void) {
  const struct shstk_thread *record = own_record();
  CHECK(record && record->size > 0 && record->size < 4 * STACK_BYTES);
}

CASE(contexts_are_freed_when_they_return) {
  char *stacks = malloc(300 * STACK_BYTES);
  int before = count_mappings();
  for (int i = 0; i < 300; i++) {
    make(&first, note_region, stacks + i * STACK_BYTES, &home);
    CHECK(swapcontext(&home, &first) == 0);
  }
  CHECK(count_mappings() < before + 10);
  free(stacks);
}

CASE(contexts_are_reused_when_abandoned) {
  static char stack[2 * STACK_BYTES];
  int before = count_mappings();
  for (int i = 0; i < 300; i++) {
    make(&first, yield_thrice, stack + (i < 150 ? 0 : i % 7 * 512), &home);
    CHECK(swapcontext(&home, &first) == 0);
    CHECK(swapcontext(&home, &first) == 0);
  }
  CHECK(count_mappings() < before + 10);
}

FRAME static void host_another(void) {
  char stack[STACK_BYTES];
  ucontext_t here;
  make(&second, count, stack, &here);
  CHECK(swapcontext(&here, &second) == 0);
  CHECK_TRACE();
  yield();
}

CASE(context_on_the_stack_of_another) {
  static char stack[4 * STACK_BYTES];
  prepare(&first, stack, sizeof stack, &home);
  makecontext(&first, host_another, 0);
  resume();
  resume();
  CHECK(steps == 2);
}

static void *resume_in_thread(void *unused) {
  resume();
  return unused;
}

CASE(context_moves_between_threads) {
  static char stack[STACK_BYTES];
  make(&first, yield_thrice, stack, &home);
  for (int i = 0; i < 4; i++) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, resume_in_thread, NULL) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
  }
  CHECK(steps == 3);
}

static jmp_buf inside, outside;

FRAME static void yield_by_jumping(void) {
  for (;;) {
    if (!_setjmp(inside))
      _longjmp(outside, 1);
    count();
  }
}

/* The way that QEMU's coroutines work. */
CASE(context_switched_by_longjmp) {
  static char stack[STACK_BYTES];
  make(&first, yield_by_jumping, stack, NULL);
  if (!_setjmp(outside))
    swapcontext(&home, &first);
  while (steps < 3) {
    if (!_setjmp(outside))
      _longjmp(inside, 1);
    CHECK_TRACE();
  }
}

FRAME static void preempt(int number) {
  (void)number;
  yield();
}

FRAME static void be_preempted(void) {
  raise(SIGUSR1);
  CHECK_TRACE();
}

CASE(context_switched_in_a_handler) {
  static char stack[STACK_BYTES];
  handle(SIGUSR1, preempt, 0);
  make(&first, be_preempted, stack, &home);
  resume();
  resume();
  CHECK(steps == 1);
}

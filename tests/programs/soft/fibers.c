/* Fibers that a program switches by its own means, and children that share a thread's storage. See
 * runtime/case.h. */
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "registry.h"
#include "runtime/case.h"
#include "switch_stacks.h"

#define STACK_BYTES (1 << 15)
#define PAINT 'p'
#define TURNS 40

static void *fiber, *scheduler;
static sem_t turns[2];
static volatile long total;
static char *volatile deepest_frame;

static void start_fiber(char *stack, void (*function)(void)) {
  memset(stack, PAINT, STACK_BYTES);
  void **saved = memset((void **)(stack + STACK_BYTES) - SAVED_WORDS, 0, SAVED_WORDS * 8);
  saved[RETURN_WORD] = (void *)function;
  fiber = saved;
}

FRAME static void yield(void) {
  switch_stacks(&fiber, scheduler);
  deepest_frame = fiber;
}

/* These two call it from one depth. So each thread's entry for it is the other's when it returns.
 */
FRAME static void reading(void) {
  yield();
  total += 1;
}

FRAME static void writing(void) {
  yield();
  total += 100;
}

FRAME static void converse(void) {
  for (;;) {
    reading();
    writing();
  }
}

FRAME static void *take_turns(void *which) {
  for (int i = 0; i < TURNS / 2; i++) {
    sem_wait(&turns[(long)which]);
    switch_stacks(&scheduler, fiber);
    sem_post(&turns[!which]);
  }
  return NULL;
}

/* The calling thread takes the first turn, and another one the second. */
static void pass_to_and_fro(char *stack, void (*function)(void)) {
  start_fiber(stack, function);
  total = 0;
  sem_init(&turns[0], 0, 1);
  sem_init(&turns[1], 0, 0);
  pthread_t other;
  CHECK(pthread_create(&other, NULL, take_turns, (void *)1) == 0);
  take_turns(NULL);
  CHECK(pthread_join(other, NULL) == 0);
}

static void check_conversation(char *stack) {
  pass_to_and_fro(stack, converse);
  CHECK(total == TURNS / 2 + 100 * (TURNS / 2 - 1));
  size_t untouched = 0;
  while (stack[untouched] == PAINT)
    untouched++;
  CHECK(deepest_frame - (stack + untouched) <= 1024);
}

static _Alignas(16) char static_stack[STACK_BYTES];

CASE(a_fiber_changes_thread_and_needs_little_stack) {
  check_conversation(static_stack);
}

CASE(the_same_on_a_part_of_a_threads_own_stack) {
  _Alignas(16) char stack[STACK_BYTES];
  check_conversation(stack);
}

static void *converse_from_thread(void *stack) {
  check_conversation(stack);
  return NULL;
}

/* Nothing but its size tells where the thread's stack ends and the fiber's begins. */
CASE(the_same_just_below_a_threads_own_stack) {
  const size_t size = 1 << 18;
  char *block = aligned_alloc(1 << 16, 2 * size);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  CHECK(pthread_attr_setstack(&attributes, block + size, size) == 0);
  pthread_t thread;
  CHECK(!pthread_create(&thread, &attributes, converse_from_thread, block + size - STACK_BYTES));
  CHECK(pthread_join(thread, NULL) == 0);
}

static void *volatile wrong_address;

FRAME static void overwrite_own_slot(void) {
  USE_RETURN_SLOT;
  ((void *volatile *)__builtin_frame_address(0))[1] = wrong_address;
}

FRAME static void yield_and_overwrite(void) {
  reading();
  writing();
  reading();
  overwrite_own_slot();
  _exit(1);
}

static void smash_on_fiber(void) {
  pass_to_and_fro(static_stack, yield_and_overwrite);
}

FRAME static void *return_address(void) {
  return __builtin_return_address(0);
}

CASE(a_smash_on_a_fiber_is_stopped) {
  void *addresses[] = {(void *)0x4141414141414141, NULL, static_stack, (void *)yield,
                       return_address()};
  for (size_t i = 0; i < sizeof addresses / sizeof *addresses; i++) {
    wrong_address = addresses[i];
    CHECK(WTERMSIG(status_of(smash_on_fiber)) == SIGABRT);
  }
}

static void (*volatile indirect)(void);

FRAME static void remember_return_address(void) {
  wrong_address = __builtin_return_address(0);
}

/* The address follows an indirect call, so on a fiber it would pass. */
FRAME static void *smash_with_a_likely_address(void *unused) {
  static volatile int returns;
  indirect = remember_return_address;
  indirect();
  if (returns++)
    _exit(1);
  overwrite_own_slot();
  return unused;
}

static void smash_in_first_thread(void) {
  smash_with_a_likely_address(NULL);
}

static void smash_in_other_thread(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, smash_with_a_likely_address, NULL);
  pthread_join(thread, NULL);
}

CASE(on_a_threads_own_stack_any_other_address_is_stopped) {
  CHECK(WTERMSIG(status_of(smash_in_first_thread)) == SIGABRT);
  CHECK(WTERMSIG(status_of(smash_in_other_thread)) == SIGABRT);
}

FRAME static void do_nothing(void) {
  NO_TAIL_CALL;
}

static volatile bool may_end;

FRAME static int call_until_told(void *unused) {
  (void)unused;
  for (int i = 0; !may_end; i++)
    descend(i % 300, do_nothing);
  return 3;
}

FRAME static size_t depth_here(void) {
  void *frames[8];
  return shstk_capture(frames, 8);
}

CASE(children_that_share_the_thread_suspend_its_stack_until_they_end) {
  static _Alignas(16) char stacks[2][1 << 16];
  pid_t children[2];
  for (int i = 0; i < 2; i++)
    children[i] = clone(call_until_told, stacks[i] + sizeof stacks[i], CLONE_VM | SIGCHLD, NULL);
  for (int i = 0; i < 5000; i++)
    descend(i % 300, do_nothing);
  CHECK(depth_here() == 0 && own_record()->switched_off.reason == SHSTK_OFF_SHARED);
  may_end = true;
  for (int i = 0, status; i < 2; i++)
    CHECK(waitpid(children[i], &status, 0) == children[i] && status == 3 << 8);
  descend(1100, do_nothing);
  CHECK(depth_here() >= 2 && own_record()->switched_off.reason == SHSTK_OFF_NEVER);
  CHECK(WTERMSIG(status_of(smash_in_first_thread)) == SIGABRT);
}

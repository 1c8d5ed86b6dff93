// Crashes under a reporter in the way that its argument names.
#include <assert.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))
// This keeps a buffer alive, and a call from being a tail call.
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

__attribute__((weak)) bool request_minidump(void);

static int *volatile nowhere;
static volatile size_t excess = 96;
static pthread_barrier_t barrier;

APART static void fault(void) {
  *nowhere = 1;
}

APART static void spill(char *buffer, size_t size) {
  for (volatile char *at = buffer; at < buffer + size; at++)
    *at = 'A';
}

APART static void smash_then(void (*next)(void)) {
  char buffer[32];
  spill(buffer, sizeof buffer + excess);
  if (next)
    next();
  KEEP(buffer);
}

// This takes the overflow, so that it reaches no frame of the C library.
APART static void cushioned(void (*next)(void)) {
  char cushion[256];
  smash_then(next);
  KEEP(cushion);
}

static void smash(void) {
  cushioned(NULL);
}

static void smash_and_fault(void) {
  cushioned(fault);
}

static void canary_alone(void) {
  excess = 9;
  smash();
}

APART static void large_frame(void) {
  char buffer[80 << 10];
  spill(buffer, sizeof buffer + excess);
  fault();
  KEEP(buffer);
}

static void large(void) {
  char cushion[256];
  large_frame();
  KEEP(cushion);
}

APART static void descend(long depth, void (*then)(void)) {
  char padding[40];
  KEEP(padding);
  if (depth)
    descend(depth - 1, then);
  else
    then();
  KEEP(padding);
}

static int compare_deeply(const void *left, const void *right) {
  descend(1000, smash_and_fault);
  return left < right;
}

static void deep(void) {
  qsort((int[]){1, 2}, 2, sizeof(int), compare_deeply);
}

static void exhausted(void) {
  descend(-1, fault);
}

static void assertion(void) {
  assert(excess == 0);
}

static void on_signal(int number) {
  (void)number;
  smash_and_fault();
}

static void alternate(void) {
  static char stack[1 << 17];
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
  raise(SIGUSR1);
}

static void *begin(void *function) {
  descend(3, function);
  return NULL;
}

static pthread_t start(void (*function)(void)) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 256 << 10);
  pthread_t thread;
  pthread_create(&thread, &attributes, begin, function);
  return thread;
}

static void in_thread(void) {
  pthread_join(start(smash_and_fault), NULL);
}

static void smash_together(void) {
  pthread_barrier_wait(&barrier);
  smash_and_fault();
}

static void together(void) {
  pthread_barrier_init(&barrier, NULL, 3);
  for (int i = 0; i < 3; i++)
    start(smash_together);
  pause();
}

static volatile pid_t sleeper;

static void sleep_for_ever(void) {
  sleeper = gettid();
  for (;;)
    pause();
}

static void smash_and_sleep(void) {
  cushioned(sleep_for_ever);
}

static void start_sleeper(void (*function)(void)) {
  sleeper = 0;
  start(function);
  for (char state = 0, path[64]; state != 'S'; sched_yield()) {
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", sleeper);
    FILE *file = fopen(path, "r");
    if (file && (fscanf(file, "%*d %*s %c", &state) != 1) + fclose(file))
      exit(1);
  }
}

static void sleepers(void) {
  start_sleeper(smash_and_sleep);
  start_sleeper(sleep_for_ever);
  fault();
}

// Puts a handler in front of the reporter's, which it gives the signals that it does not want.
static struct sigaction reporters;

static void come_first(void (*handler)(int, siginfo_t *, void *)) {
  struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  sigaction(SIGSEGV, &action, &reporters);
}

// These threads move between the filling of the record and the dump: in, out and across.
static int gate[2];
static volatile int arrivals;

static void wait_at_gate(void) {
  sleeper = gettid();
  if (read(gate[0], &(char){0}, 1) != 1)
    exit(1);
}

APART static void arrive(void) {
  __atomic_fetch_add(&arrivals, 1, __ATOMIC_SEQ_CST);
  for (;;)
    pause();
}

APART static void cover_old_frames(void) {
  char untouched[2048];
  KEEP(untouched);
  arrive();
}

static void move_in(void) {
  wait_at_gate();
  descend(5, arrive);
}

static void move_out(void) {
  descend(5, wait_at_gate);
  arrive();
}

static void move_across(void) {
  descend(5, wait_at_gate);
  cover_old_frames();
}

static void let_them_move(int number, siginfo_t *info, void *context) {
  if (write(gate[1], "123", 3) != 3)
    exit(1);
  while (arrivals < 3)
    sched_yield();
  reporters.sa_sigaction(number, info, context);
}

static void moved(void) {
  if (pipe(gate))
    exit(1);
  start_sleeper(move_in);
  start_sleeper(move_out);
  start_sleeper(move_across);
  come_first(let_them_move);
  fault();
}

static __thread sigjmp_buf *volatile way_out;

static void jump_out(int number, siginfo_t *info, void *context) {
  if (way_out)
    siglongjmp(*way_out, 1);
  reporters.sa_sigaction(number, info, context);
}

static void survive(void) {
  sigjmp_buf buffer;
  way_out = &buffer;
  if (!sigsetjmp(buffer, 1))
    descend(7, fault);
  way_out = NULL;
}

// The crash is at an address where signals have become routine.
static void survived(void) {
  come_first(jump_out);
  for (int i = 0; i < 50; i++)
    survive();
  smash_and_fault();
}

static volatile bool is_calm;
static volatile int survivals;

static void survive_until_calm(void) {
  for (int i = 0; i < 10; i++)
    survive();
  pthread_barrier_wait(&barrier);
  while (!is_calm) {
    survive();
    __atomic_fetch_add(&survivals, 1, __ATOMIC_SEQ_CST);
  }
  arrive();
}

// Breakpad leaves a process stopped for ever if it attaches to a thread as that takes a signal.
static void wait_out_storm(int number, siginfo_t *info, void *context) {
  if (!way_out) {
    for (int before = survivals; survivals - before < 100;)
      sched_yield();
    is_calm = true;
    while (arrivals < 6)
      sched_yield();
  }
  jump_out(number, info, context);
}

static void fault_elsewhere(void) {
  nowhere[1] = 2;
}

static void storm(void) {
  come_first(wait_out_storm);
  pthread_barrier_init(&barrier, NULL, 7);
  for (int i = 0; i < 6; i++)
    start(survive_until_calm);
  pthread_barrier_wait(&barrier);
  cushioned(fault_elsewhere);
}

static void requested(void) {
  come_first(jump_out);
  survive();
  exit(!request_minidump());
}

static void forked(void) {
  come_first(jump_out);
  survive();
  if (fork() == 0)
    smash_and_fault();
  wait(NULL);
  exit(0);
}

#define KILL_FOR(number)                                                                           \
  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),                                               \
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)

static void sandboxed(void) {
  static struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      KILL_FOR(SYS_process_vm_readv),
      KILL_FOR(SYS_clock_gettime),
      KILL_FOR(SYS_futex),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  start_sleeper(sleep_for_ever);
  struct sock_fprog program = {sizeof code / sizeof *code, code};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
    exit(1);
  smash_and_fault();
}

int main(int argc, char **argv) {
#define CASE(name)                                                                                 \
  if (argc > 1 && strcmp(argv[1], #name) == 0)                                                     \
  descend(2, name)
  CASE(fault);
  CASE(smash);
  CASE(smash_and_fault);
  CASE(canary_alone);
  CASE(large);
  CASE(deep);
  CASE(exhausted);
  CASE(assertion);
  CASE(alternate);
  CASE(in_thread);
  CASE(together);
  CASE(sleepers);
  CASE(moved);
  CASE(survived);
  CASE(storm);
  CASE(requested);
  CASE(forked);
  CASE(sandboxed);
  return 2;
}

/* Cases for the software shadow stack alone. See runtime/case.h. */
#include <complex.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "entries.h"
#include "runtime/case.h"

/* Every register, in a layout that registers.S knows. */
struct registers {
#ifdef __aarch64__
  uint64_t general[28], flags, status; /* all but x16, x17 and x30 */
  _Alignas(16) unsigned char vectors[32 * 16];
#else
  uint64_t general[15];
  _Alignas(64) unsigned char extended[2688]; /* as XSAVE writes them */
#endif
};

/* Loads `before`, calls the entry hook and then the exit hook, and stores what each left. */
void call_hooks(const struct registers *before, struct registers after[2]);

#ifdef __aarch64__
SHSTK_UNINSTRUMENTED static void *check_registers(void *unused) {
  static struct registers before = {.flags = 0x90000000, .status = 0x11}, after[2];
  for (int i = 0; i < 28; i++)
    before.general[i] = 0x0101010101010101 * (uint64_t)(i + 1);
  for (size_t i = 0; i < sizeof before.vectors; i++)
    before.vectors[i] = (unsigned char)(i * 7 + i / 256);
  for (int round = 0; round < 2; round++) {
    call_hooks(&before, after);
    for (int hook = 0; hook < 2; hook++)
      CHECK(memcmp(&before, &after[hook], sizeof before) == 0);
  }
  return unused;
}
#else
SHSTK_UNINSTRUMENTED static void *check_registers(void *unused) {
  static struct registers before, after[2];
  for (int i = 0; i < 15; i++)
    before.general[i] = 0x0101010101010101 * (uint64_t)(i + 1);
  /* A full x87 stack, and a pattern in all of each vector register. */
  __asm__ volatile("fldpi; fld1; fldl2e; fldl2t; fldlg2; fldln2; fldpi; fld1; xsave64 %0; fninit"
                   : "+m"(before.extended)
                   : "a"(0xe7), "d"(0));
  for (size_t i = 160; i < sizeof before.extended; i++)
    if (i < 416 || i >= 576)
      before.extended[i] = (unsigned char)(i * 7 + 1);
  uint32_t enabled, high;
  __asm__("xgetbv" : "=a"(enabled), "=d"(high) : "c"(0));
  before.extended[512] = enabled & 0xe7;
  /* What the processor makes of that state is the standard to compare with. */
  static struct registers loaded;
  __asm__ volatile("xrstor64 %1; xsave64 %0; fninit"
                   : "+m"(loaded.extended)
                   : "m"(before.extended), "a"(0xe7), "d"(0));
  for (int round = 0; round < 2; round++) {
    call_hooks(&before, after);
    for (int hook = 0; hook < 2; hook++) {
      CHECK(memcmp(before.general, after[hook].general, sizeof before.general) == 0);
      CHECK(memcmp(loaded.extended, after[hook].extended, sizeof loaded.extended) == 0);
    }
  }
  return unused;
}
#endif

SHSTK_UNINSTRUMENTED static void check_registers_here(void) {
  check_registers(NULL);
}

/* The hook that finds the stack full moves it. */
FRAME static void grow_with_every_register(void) {
  for (int depth = 110; depth < 140; depth++)
    descend(depth, check_registers_here);
}

CASE(growing_keeps_every_register) {
  run_in_thread(grow_with_every_register);
}

/* In a new thread, the first round sets the stack up, and the second takes the fast paths. */
CASE(hooks_keep_every_register) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, check_registers, NULL) == 0);
  CHECK(pthread_join(thread, NULL) == 0);
}

FRAME static double add_up(int count, ...) {
  va_list numbers;
  va_start(numbers, count);
  double sum = 0;
  while (count--)
    sum += va_arg(numbers, double);
  va_end(numbers);
  return sum;
}

FRAME static void do_nothing(void) {
  NO_TAIL_CALL;
}

/* Each of these makes a call, and so has gates. */
FRAME static long double complex turn(long double complex number) {
  do_nothing();
  return number * I;
}

FRAME static __int128 widen(long a, long b, long c, long d, long e, long f, long g) {
  do_nothing();
  return (__int128)(a + b + c + d + e + f) << 64 | g;
}

CASE(arguments_and_results_pass) {
  CHECK(add_up(3, 1.5, 2.25, 4.0) == 7.75);
  CHECK(turn(2 + 3 * I) == -3 + 2 * I);
  CHECK(widen(1, 2, 3, 4, 5, 6, 7) == ((__int128)21 << 64 | 7));
}

#ifndef __clang__
CASE(nested_function_keeps_its_chain) {
  volatile int outer = 5;
  FRAME int nested(int depth) {
    void *frames[4];
    CHECK(shstk_capture(frames, 4) >= 3 && frames[1] == __builtin_return_address(0));
    int sum = depth ? nested(depth - 1) : 0;
    NO_TAIL_CALL;
    return sum + outer;
  }
  CHECK(nested(3) == 20);
  CHECK_TRACE();
}
#endif

FRAME static int pong(int count);

FRAME static int ping(int count) {
  CHECK_TRACE();
  return count ? pong(count - 1) : 9;
}

FRAME static int pong(int count) {
  return ping(count);
}

FRAME static void realign(int size) {
  _Alignas(128) volatile char aligned[128];
  volatile char variable[size];
  aligned[0] = variable[0] = 1;
  CHECK_TRACE();
}

CASE(tail_calls_and_odd_frames) {
  CHECK(ping(50) == 9);
  realign(1000);
  CHECK_TRACE();
}

FRAME static int compare(const void *left, const void *right) {
  CHECK_TRACE();
  return *(const int *)left - *(const int *)right;
}

static void *own_buffer[5];

FRAME static void jump_unseen(void) {
  __builtin_longjmp(own_buffer, 1);
}

FRAME static size_t depth_here(void) {
  void *frames[64];
  return shstk_capture(frames, 64);
}

FRAME static void jump_from_handler(int number) {
  (void)number;
  descend(2, jump_unseen);
}

FRAME static void raise_one(void) {
  raise(SIGUSR1);
}

/* Neither the jump nor the alternate stack passes through the runtime. */
CASE(jumps_that_the_runtime_cannot_see) {
  char higher[1 << 16];
  stack_t stack = {.ss_sp = higher, .ss_size = sizeof higher};
  CHECK(syscall(SYS_sigaltstack, &stack, NULL) == 0);
  handle(SIGUSR1, jump_from_handler, SA_ONSTACK | SA_NODEFER);
  void *frames[64];
  size_t depth = shstk_capture(frames, 64);
  for (volatile int round = 0; round < 4; round++) {
    if (!__builtin_setjmp(own_buffer))
      descend(5, round % 2 ? raise_one : jump_unseen);
    CHECK(shstk_capture(frames, 64) == depth && depth_here() == depth + 1);
    qsort((int[]){3, 1, 2}, 3, sizeof(int), compare);
  }
  use_alternate_stack(NULL, 0);
}

static size_t depth_at_bottom;

FRAME static void note_depth(void) {
  depth_at_bottom = count_entries();
}

static void write_below(void) {
  ((volatile char *)own_record()->address)[-1] = 0;
}

static void write_above(void) {
  ((volatile char *)own_record()->address)[own_record()->size] = 0;
}

CASE(region_has_depth_and_guards) {
  descend(0, note_depth);
  size_t shallow = depth_at_bottom;
  descend(20000, note_depth);
  CHECK(depth_at_bottom == shallow + 20000);
  CHECK(WTERMSIG(status_of(write_below)) == SIGSEGV && WTERMSIG(status_of(write_above)) == SIGSEGV);
}

static ucontext_t home, away;
static _Alignas(16) char shared_stack[1 << 16];

FRAME static void check_full(void) {
  const struct shstk_soft_stack *stack = own_record()->software;
  CHECK(stack->flags & SHSTK_SOFT_OVERFLOWED);
  CHECK((const char *)end_of_entries(stack) == (const char *)stack + stack->header.size);
  CHECK_CAPTURE();
}

FRAME static void fill_and_recover(void) {
  struct rlimit before;
  descend(1, note_depth);
  CHECK(getrlimit(RLIMIT_AS, &before) == 0);
  CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){0, before.rlim_max}) == 0);
  descend(400, check_full);
  CHECK(setrlimit(RLIMIT_AS, &before) == 0);
  CHECK_TRACE();
}

CASE(full_stack_recovers) {
  run_in_thread(fill_and_recover);
}

FRAME static void check_not_full(void) {
  CHECK(!own_record()->software->flags);
  CHECK_TRACE();
}

FRAME static void grow_in_steps(void) {
  for (int depth = 110; depth < 1100; depth++)
    descend(depth, check_not_full);
}

CASE(a_stack_grows_before_it_is_full) {
  run_in_thread(grow_in_steps);
}

FRAME static void pause_for_good(void) {
  swapcontext(&away, &home);
  NO_TAIL_CALL;
}

static void start_context(char *stack, size_t size, void (*function)(void)) {
  getcontext(&away);
  away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
  away.uc_link = &home;
  makecontext(&away, function, 0);
  CHECK(swapcontext(&home, &away) == 0);
}

FRAME static void check_and_pause(void) {
  void *frames[4];
  CHECK(shstk_capture(frames, 4) == 2 && frames[1] == __builtin_return_address(0));
  pause_for_good();
}

CASE(many_contexts_have_traces_and_take_few_mappings) {
  const size_t count = 100000, size = 4096;
  char *stacks = malloc(count * size);
  for (size_t i = 0; i < count; i++)
    start_context(stacks + i * 7919 % count * size, size, check_and_pause);
  CHECK(count_mappings() < 500);
  free(stacks);
}

CASE(a_tiny_stack_is_not_overrun) {
  static struct { char neighbour[8192], stack[1024]; } memory;
  start_context(shared_stack, sizeof shared_stack,
                pause_for_good); /* The loader binds the calls. */
  memset(memory.neighbour, 'x', sizeof memory.neighbour);
  start_context(memory.stack, sizeof memory.stack, pause_for_good);
  CHECK(swapcontext(&home, &away) == 0);
  CHECK(!memcmp(memory.neighbour, memory.neighbour + 1, sizeof memory.neighbour - 1));
}

FRAME static void *stay(void *arrived) {
  sem_post(arrived);
  for (;;)
    pause();
}

static long mapped_pages(void) {
  char text[64] = "";
  int file = open("/proc/self/statm", O_RDONLY);
  CHECK(read(file, text, sizeof text - 1) > 0 && close(file) == 0);
  return strtol(text, NULL, 10);
}

CASE(threads_take_little_room_and_few_mappings) {
  const int count = 2000, stack_pages = BY_MACHINE(16, 32);
  sem_t arrived;
  sem_init(&arrived, 0, 0);
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, stack_pages * 4096);
  long pages = mapped_pages();
  for (int i = 0; i < count; i++) {
    pthread_t thread;
    CHECK(pthread_create(&thread, &small, stay, &arrived) == 0 && sem_wait(&arrived) == 0);
  }
  CHECK(count_records() == count + 1 && count_mappings() < 2 * count + 300);
  /* On AArch64, glibc adds a guard of 64 KiB. */
  CHECK(mapped_pages() - pages < count * (stack_pages + BY_MACHINE(0, 16)) * 5 / 4);
}

FRAME static int call_often(void *times) {
  for (long i = 0; i < (long)times; i++)
    descend((int)(i % 7), do_nothing);
  return 3;
}

FRAME static int check_child(void *unused) {
  (void)unused;
  void *frames[8];
  _exit(shstk_capture(frames, 8) == 2 ? 3 : 1);
}

static void wait_for_clone(pid_t child) {
  int status;
  CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 3);
}

/* The child shares the thread's storage, and has a stack above or below its parent's. */
CASE(clone_that_shares_memory) {
  _Alignas(16) char higher[sizeof shared_stack];
  for (int i = 0; i < 2; i++) {
    char *top = (i ? higher : shared_stack) + sizeof shared_stack;
    wait_for_clone(clone(check_child, top, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL));
    CHECK_TRACE();
  }
  for (int i = 0; i < 2; i++) {
    char *top = (i ? higher : shared_stack) + sizeof shared_stack;
    pid_t child = clone(call_often, top, CLONE_VM | SIGCHLD, (void *)100000);
    call_often((void *)100000);
    wait_for_clone(child);
  }
}

static ucontext_t tenants[2];

FRAME static void first_tenant(void) {
  swapcontext(&tenants[0], &home);
  NO_TAIL_CALL;
}

FRAME static void second_tenant(void) {
  swapcontext(&tenants[1], &home);
  NO_TAIL_CALL;
}

FRAME static void lodge(int which) {
  descend(2, which ? second_tenant : first_tenant);
  NO_TAIL_CALL;
}

/* Coroutines that take turns on one stack, copied out and in, raise no false alarm. */
CASE(contexts_that_share_a_stack) {
  static char copies[2][sizeof shared_stack];
  for (int i = 0; i < 2; i++) {
    getcontext(&tenants[i]);
    tenants[i].uc_stack = (stack_t){.ss_sp = shared_stack, .ss_size = sizeof shared_stack};
    tenants[i].uc_link = &home;
    makecontext(&tenants[i], (void (*)(void))lodge, 1, i);
    CHECK(swapcontext(&home, &tenants[i]) == 0);
    memcpy(copies[i], shared_stack, sizeof shared_stack);
  }
  for (int i = 0; i < 2; i++) {
    memcpy(shared_stack, copies[i], sizeof shared_stack);
    CHECK(swapcontext(&home, &tenants[i]) == 0);
    CHECK_TRACE();
  }
}

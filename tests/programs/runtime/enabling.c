/* Turning the hardware shadow stack on and off, and capturing. These start with it off. */
#include <errno.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "case.h"
#include "registry.h"

#ifdef __aarch64__
#define GET_STATUS(flags) prctl(74, flags, 0, 0, 0)
#define LOCK(flags) prctl(76, flags, 0, 0, 0)
#else
#define GET_STATUS(flags) syscall(SYS_arch_prctl, 0x5005, flags)
#define LOCK(flags) syscall(SYS_arch_prctl, 0x5003, flags)
#endif
#define FLAG_ENABLE 1
#define FLAG_TO_FILL BY_MACHINE(2, 4) /* which the runtime needs for a moment */
#define END_BYTES BY_MACHINE(0, 8)    /* above the oldest entry */

static int result;

FRAME static void try_to_enable(void) {
  errno = EDOM;
  result = shstk_enable();
  CHECK(errno == EDOM && hardware_is_on() == (result == 0));
}

FRAME static void enable(void) {
  try_to_enable();
  CHECK(result == 0);
  CHECK_TRACE();
}

/* AArch64 allows a thread one shadow stack in its life. */
FRAME static void enable_again(void) {
  try_to_enable();
  CHECK(result == BY_MACHINE(0, -EPERM));
  if (result == 0)
    CHECK_TRACE();
}

static void check_refused(int error) {
  CHECK(result == error && !hardware_is_on() && count_records() == 0);
  enable();
}

CASE(enable_deep_down_and_return) {
  void *frame;
  CHECK(shstk_capture(&frame, 1) == 0);
  descend(1000, enable);
  CHECK_TRACE();
  enable();
  uint64_t features;
  CHECK(GET_STATUS(&features) == 0 && features == 1);
}

CASE(disable_and_enable_again) {
  for (int depth = 0; depth < 3; depth++) {
    descend(depth, depth ? enable_again : enable);
    CHECK(count_records() == hardware_is_on() && shstk_disable() == 0);
    void *frame;
    CHECK(!hardware_is_on() && count_records() == 0 && shstk_capture(&frame, 1) == 0);
    CHECK(shstk_disable() == 0);
  }
  enable_again();
}

static void disable_in_handler(int number) {
  if (number == SIGUSR1)
    raise(SIGUSR2);
  else
    CHECK(shstk_disable() == 0);
}

CASE(disable_under_two_handlers) {
  enable();
  handle(SIGUSR1, disable_in_handler, 0);
  handle(SIGUSR2, disable_in_handler, 0);
  raise(SIGUSR1);
  CHECK(!hardware_is_on());
  enable_again();
}

static void leave_thread(void) {
  enable();
  pthread_exit(NULL);
}

static void note_cleanup(void *unused) {
  (void)unused;
  result = 1;
}

static void *enable_under_a_cleanup(void *unused) {
  pthread_cleanup_push(note_cleanup, NULL);
  descend(3, leave_thread);
  pthread_cleanup_pop(0);
  return unused;
}

CASE(thread_ends_by_a_jump_to_before_enabling) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, enable_under_a_cleanup, NULL) == 0);
  CHECK(pthread_join(thread, NULL) == 0 && result == 1);
  enable();
}

FRAME static void reach_bottom(void) {
  void *frames[4];
  CHECK(shstk_capture(frames, 4) == 4);
}

static void *go_deep(void *unused) {
  CHECK_TRACE();
  descend(100000, reach_bottom);
  NO_TAIL_CALL;
  return unused;
}

CASE(thread_with_a_stack_beyond_the_limit) {
  enable();
  CHECK(setrlimit(RLIMIT_STACK, &(struct rlimit){1 << 19, 1 << 19}) == 0);
  pthread_attr_t large;
  pthread_attr_init(&large);
  pthread_attr_setstacksize(&large, 16 << 20);
  int mappings[3];
  for (int i = 0; i < 3; i++) {
    pthread_t thread;
    CHECK(pthread_create(&thread, &large, go_deep, NULL) == 0 && pthread_join(thread, NULL) == 0);
    mappings[i] = count_mappings();
  }
  CHECK(mappings[2] <= mappings[1]);
}

static void *enable_in(void *unused) {
  descend(3, enable);
  return unused;
}

CASE(enable_in_one_thread) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, enable_in, NULL) == 0 && pthread_join(thread, NULL) == 0);
  CHECK(!hardware_is_on() && count_records() == 0);
  enable();
}

static void enable_in_handler(int number) {
  (void)number;
  try_to_enable();
}

CASE(refused_in_a_handler) {
  handle(SIGUSR1, enable_in_handler, 0);
  raise(SIGUSR1);
  check_refused(-EDEADLK);
}

void call_without_rules(void (*function)(void));
__asm__(".text\ncall_without_rules:" BY_MACHINE(
    "push %rax; call *%rdi; pop %rax; ret",
    "str x30, [sp, #-16]!; blr x0; ldr x30, [sp], #16; ret"));

CASE(refused_without_unwind_rules) {
  call_without_rules(try_to_enable);
  check_refused(-ENOEXEC);
}

/* As a coroutine library would, with a frame that claims to be the outermost. */
void call_on_stack(void (*function)(void), char *top);
__asm__(".text\ncall_on_stack: .cfi_startproc\n"
#ifdef __aarch64__
        ".cfi_undefined x30; stp x29, x30, [sp, #-16]!; mov x29, sp; mov sp, x1; blr x0\n"
        "mov sp, x29; ldp x29, x30, [sp], #16\n"
#else
        ".cfi_undefined %rip; push %rbp; mov %rsp, %rbp; mov %rsi, %rsp; call *%rdi; leave\n"
#endif
        "ret; .cfi_endproc");

static _Alignas(16) char stack[1 << 16];
static ucontext_t home, away;

static void start_context(void (*function)(void)) {
  getcontext(&away);
  away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  away.uc_link = &home;
  makecontext(&away, function, 0);
  CHECK(swapcontext(&home, &away) == 0);
}

CASE(refused_in_a_coroutine) {
  call_on_stack(try_to_enable, stack + sizeof stack);
  CHECK(result == -ENOEXEC);
  start_context(try_to_enable);
  check_refused(-ENOEXEC);
}

static void lock_then_enable(void) {
  CHECK(LOCK(result) == 0);
  try_to_enable();
  CHECK(result == -EPERM && count_records() == 0);
}

CASE(refused_when_locked) {
  result = FLAG_ENABLE;
  CHECK(status_of(lock_then_enable) == 0);
  result = FLAG_TO_FILL;
  CHECK(status_of(lock_then_enable) == 0);
  enable();
  CHECK(LOCK(FLAG_ENABLE | FLAG_TO_FILL) == 0);
  CHECK(shstk_enable() == 0 && shstk_disable() == -EPERM && count_records() == 1);
}

static jmp_buf earlier;

FRAME static void enable_and_jump(void) {
  enable();
  longjmp(earlier, 1);
}

CASE(jump_to_before_enabling) {
  if (!setjmp(earlier))
    descend(4, enable_and_jump);
  CHECK_TRACE();
}

FRAME static void disable_and_jump(void) {
  CHECK(shstk_disable() == 0);
  longjmp(earlier, 1);
}

CASE(jump_after_disabling) {
  enable();
  static int landings;
  setjmp(earlier);
  if (landings++ < 2)
    descend(4, disable_and_jump);
  enable_again();
}

FRAME static void *stay(void *arrived) {
  sem_post(arrived);
  for (;;)
    pause();
}

static long resident_pages(void) {
  long mapped = 0, resident = 0;
  FILE *file = fopen("/proc/self/statm", "r");
  CHECK(fscanf(file, "%ld %ld", &mapped, &resident) == 2 && fclose(file) == 0);
  return resident;
}

/* Linux 6.12 would give each shadow stack a huge page, which is 512 of these. */
CASE(idle_threads_take_little_memory) {
  sem_t arrived;
  sem_init(&arrived, 0, 0);
  enable();
  long before = resident_pages();
  for (int i = 0; i < 50; i++) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, stay, &arrived) == 0 && sem_wait(&arrived) == 0);
  }
  CHECK(resident_pages() - before < 50 * 20);
}

FRAME static void pause_once(void) {
  swapcontext(&away, &home);
}

CASE(context_from_before_enabling) {
  start_context(pause_once);
  enable();
  CHECK(swapcontext(&home, &away) == 0 && !hardware_is_on());
  enable_again();
}

CASE(context_whose_stack_was_copied_away) {
  static char copy[sizeof stack];
  enable();
  start_context(pause_once);
  ucontext_t first = away;
  memcpy(copy, stack, sizeof stack);
  start_context(pause_once);
  memcpy(stack, copy, sizeof stack);
  CHECK(swapcontext(&home, &first) == 0 && !hardware_is_on());
  enable_again();
}

static size_t expected_size(void) {
  struct rlimit limit;
  getrlimit(RLIMIT_STACK, &limit);
  return limit.rlim_cur / BY_MACHINE(1, 2) - END_BYTES;
}

CASE(record_matches_the_kernel) {
  enable();
  const struct shstk_thread *record = own_record();
  CHECK(record->size == expected_size());
  void *frames[16];
  size_t count = shstk_capture(frames, 16);
  CHECK(((void **)((char *)record->address + record->size))[-1] == frames[count - 1]);
}

CASE(enable_without_descriptors) {
  CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
  descend(600, enable);
  CHECK(own_record()->size == expected_size());
}

CASE(capture_respects_its_limit) {
  enable();
  void *all[16], *some[17];
  size_t count = shstk_capture(all, 16);
  CHECK(count > 3 && count < 16 && shstk_capture(NULL, 0) == 0);
  for (size_t max = 1; max <= 16; max++) {
    memset(some, 0, sizeof some);
    size_t taken = shstk_capture(some, max);
    CHECK(taken == (max < count ? max : count) && !some[max]);
    CHECK(memcmp(some + 1, all + 1, (taken - 1) * sizeof *all) == 0);
  }
}

/* Calls a function on another shadow stack, as a fiber library that knows of them would. */
void call_on_shadow_stack(void (*function)(void), char *end);
#ifdef __aarch64__
__asm__(".text\ncall_on_shadow_stack: stp x19, x30, [sp, #-16]!; sub x1, x1, #8\n"
        "sys #3, c7, c7, #2, x1; sysl x19, #3, c7, c7, #3; blr x0\n"
        "sys #3, c7, c7, #2, x19; sysl x19, #3, c7, c7, #3; ldp x19, x30, [sp], #16; ret");
#else
__asm__(".text\ncall_on_shadow_stack: push %rbx; rdsspq %rbx; rstorssp -8(%rsi); saveprevssp\n"
        "call *%rdi; rstorssp -8(%rbx); saveprevssp; pop %rbx; ret");
#endif

FRAME static void capture_two(void) {
  void *frames[8];
  CHECK(shstk_capture(frames, 8) == 2 && frames[1] == __builtin_return_address(0));
}

static void capture_in_strict_mode(void) {
  char *ends[3];
  for (int i = 0; i < 3; i++) {
    size_t size = 4096 + (size_t)i * 1000;
    ends[i] = (char *)syscall(453, 0, size, BY_MACHINE(1, 3)) + size - END_BYTES;
    call_on_shadow_stack(capture_two, ends[i]);
  }
  CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
  for (int i = 0; i < 6; i++) {
    void *frames[16];
    call_on_shadow_stack(capture_two, ends[i % 3]);
    CHECK(shstk_capture(frames, 16) > 3);
  }
  syscall(SYS_exit, 0);
}

CASE(capture_remembers_stacks_and_makes_no_system_call) {
  enable();
  CHECK(status_of(capture_in_strict_mode) == 0);
}

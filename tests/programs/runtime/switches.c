/* Correct programs that no shadow stack can follow. Each must run to its end, on either kind. Built
 * without -fcf-protection. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "case.h"
#include "own_jumps.h"

#define STACK_BYTES ((size_t)1 << 15)
#define SAVED_WORDS BY_MACHINE(6, 11) /* below the return address */

/* Saves the registers on this stack and its pointer in `*from`. Goes on from `to`, by a return. */
void switch_stacks(void **from, void *to);
#define EACH_SAVED ".irp n, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30; "
__asm__(".text\n.type switch_stacks, @function\nswitch_stacks:\n"
#ifdef __aarch64__
        "sub sp, sp, #96\n" EACH_SAVED "str x\\n, [sp, #8 * (\\n - 19)]; .endr\n"
        "mov x2, sp; str x2, [x0]; mov sp, x1\n" EACH_SAVED
        "ldr x\\n, [sp, #8 * (\\n - 19)]; .endr\n"
        "add sp, sp, #96\n"
#else
        ".irp r, rbx, rbp, r12, r13, r14, r15; push %\\r; .endr\n"
        "mov %rsp, (%rdi); mov %rsi, %rsp\n"
        ".irp r, r15, r14, r13, r12, rbp, rbx; pop %\\r; .endr\n"
#endif
        "ret\n.size switch_stacks, . - switch_stacks");

static void *main_sp, *fiber_sp;
static int steps;

static void *prepare(char *stack, void (*function)(void)) {
  void **top = (void **)(stack + STACK_BYTES) - BY_MACHINE(2, 1);
  *top = (void *)function;
  return top - SAVED_WORDS;
}

FRAME static void yield(void) {
  steps++;
  switch_stacks(&fiber_sp, main_sp);
  NO_TAIL_CALL;
}

FRAME static void fiber(void) {
  for (int depth = 0;; depth++)
    descend(depth, yield);
}

FRAME static void resume(void) {
  switch_stacks(&main_sp, fiber_sp);
  NO_TAIL_CALL;
}

FRAME static void run_fiber_on(char *stack) {
  fiber_sp = prepare(stack, fiber);
  for (int depth = 0; depth < 5; depth++)
    descend(depth, resume);
  CHECK(steps == 5);
}

static void blame_oneself(int number) {
  _exit(number);
}

CASE(fiber_on_the_heap) {
  handle(SIGSEGV, blame_oneself, 0);
  run_fiber_on(aligned_alloc(16, STACK_BYTES));
}

CASE(fiber_in_a_local_array) {
  _Alignas(16) char stack[STACK_BYTES];
  run_fiber_on(stack);
}

static void *run_fiber_in_thread(void *stack) {
  steps = 0;
  run_fiber_on(stack);
  return NULL;
}

/* A new mapping lies next to the threads' own stacks. */
CASE(fibers_in_two_threads) {
  for (int i = 0; i < 2; i++) {
    pthread_t thread;
    void *stack =
        mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pthread_create(&thread, NULL, run_fiber_in_thread, stack) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
  }
  run_fiber_in_thread(aligned_alloc(16, STACK_BYTES));
}

/* Continuations: the stack is copied out, and later put back under a longjmp. */
static struct continuation {
  jmp_buf registers;
  char *low, bytes[STACK_BYTES];
} continuations[2];
static char *stack_base;

FRAME static bool call_with_continuation(struct continuation *saved) {
  saved->low = (char *)__builtin_frame_address(0) - 256;
  if (_setjmp(saved->registers))
    return true;
  memcpy(saved->bytes, saved->low, (size_t)(stack_base - saved->low));
  return false;
}

/* It runs well below the part of the stack that it puts back. */
FRAME static void reinstate(struct continuation *saved) {
  memcpy(saved->low, saved->bytes, (size_t)(stack_base - saved->low));
  _longjmp(saved->registers, 1);
}

FRAME static void step_aside_and_reinstate(struct continuation *saved) {
  char room[4096];
  __asm__ volatile("" : : "r"(room) : "memory");
  reinstate(saved);
  __asm__ volatile("" : : "r"(room) : "memory");
}

FRAME static void visit(int which, bool saving) {
  if (saving && call_with_continuation(&continuations[which]))
    steps += which + 1;
  if (!saving)
    step_aside_and_reinstate(&continuations[which]);
  NO_TAIL_CALL;
}

/* The three calls have one slot, and each its own return address. */
FRAME static void visit_again(void) {
  static int rounds;
  visit(0, true);
  visit(1, true);
  if (rounds < 2)
    visit(rounds++, false);
  NO_TAIL_CALL;
}

CASE(continuations_by_copying) {
  stack_base = __builtin_frame_address(0);
  visit_again();
  CHECK(steps == 3);
}

/* Coroutines that take turns on one stack. They differ only in where `take_turn` was called. */
static _Alignas(16) char shared[STACK_BYTES];

FRAME static void take_turn(void) {
  switch_stacks(&fiber_sp, main_sp);
  NO_TAIL_CALL;
}

FRAME static void tenant(void) {
  for (;;) {
    take_turn();
    steps += 1;
    take_turn();
    steps += 10;
  }
}

CASE(coroutines_that_share_a_stack) {
  static struct {
    void *sp;
    char bytes[STACK_BYTES];
  } tenants[2];
  for (int turn = 0; turn < 7; turn++) {
    __typeof__(&tenants[0]) next = &tenants[turn < 2 ? 0 : turn % 2];
    memcpy(shared, next->bytes, STACK_BYTES);
    fiber_sp = next->sp ?: prepare(shared, tenant);
    switch_stacks(&main_sp, fiber_sp);
    next->sp = fiber_sp;
    memcpy(next->bytes, shared, STACK_BYTES);
  }
  CHECK(steps == 22 + 1);
}

FRAME static void count(void) {
  steps++;
}

void call_by_retpoline(void (*function)(void));
void call_by_push_and_return(void (*function)(void));
#ifdef __aarch64__
__asm__(".text\ncall_by_retpoline: .cfi_startproc; mov x1, x30; .cfi_register x30, x1; bl 2f\n"
        "1: b 1b\n"
        "2: mov x30, x1; ret x0; .cfi_endproc\n"
        "call_by_push_and_return: ret x0");
#else
__asm__(".text\ncall_by_retpoline: .cfi_startproc; call 2f\n"
        "1: pause; lfence; jmp 1b\n"
        "2: .cfi_adjust_cfa_offset 8; mov %rdi, (%rsp); ret; .cfi_endproc\n"
        "call_by_push_and_return: push %rdi; ret");
#endif

CASE(retpoline) {
  call_by_retpoline(count);
  CHECK(steps == 1);
}

CASE(return_as_a_jump) {
  call_by_push_and_return(count);
  CHECK(steps == 1);
}

void trap_in_leaf(void);
__attribute__((visibility("hidden"))) void preempted(void);
#ifdef __aarch64__
__asm__(".text\ntrap_in_leaf: .cfi_startproc; str x30, [sp, #-16]!; .cfi_adjust_cfa_offset 16\n"
        ".cfi_offset x30, -16; " RAISE_TRAP "\n"
        "ldr x30, [sp], #16; .cfi_adjust_cfa_offset -16; .cfi_restore x30; ret; .cfi_endproc\n"
        "preempted: .cfi_startproc; ret; .cfi_endproc");
#else
__asm__(".text\ntrap_in_leaf: .cfi_startproc; push %rax; .cfi_adjust_cfa_offset 8; int3\n"
        "pop %rax; .cfi_adjust_cfa_offset -8; ret; .cfi_endproc\n"
        "preempted: .cfi_startproc; ret; .cfi_endproc");
#endif

/* As Go's preemption does: the interrupted code seems to have made a call. */
static void make_up_a_call(int number, siginfo_t *info, void *context) {
  (void)info;
#ifdef __aarch64__
  mcontext_t *registers = &((ucontext_t *)context)->uc_mcontext;
  registers->regs[30] = registers->pc;
  registers->pc = (uintptr_t)preempted;
#else
  greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
  registers[REG_RSP] -= sizeof(greg_t);
  *(greg_t *)registers[REG_RSP] = registers[REG_RIP];
  registers[REG_RIP] = (greg_t)preempted;
#endif
  steps = number;
}

CASE(call_made_up_by_a_handler) {
  sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = make_up_a_call, .sa_flags = SA_SIGINFO},
            NULL);
  trap_in_leaf();
  CHECK(steps == SIGTRAP);
}

FRAME static void deoptimize(void) {
  ((char *volatile *)__builtin_frame_address(0))[1] += BY_MACHINE(7, 12);
  USE_RETURN_SLOT;
}

/* Generated code calls a helper, and is to go on somewhere else. */
CASE(jit_rewrites_a_return_address) {
#ifdef __aarch64__
  static const uint32_t code[] = {
      0xf81f0ffe, 0xd63f0000,             /* str x30, [sp, #-16]!; blr x0 */
      0x52800020, 0xf84107fe, 0xd65f03c0, /* mov w0, #1; ldr x30, [sp], #16; ret */
      0x52800040, 0xf84107fe, 0xd65f03c0, /* the same with 2 */
  };
#else
  static const char code[] = "\x50\xff\xd7"          /* push %rax; call *%rdi */
                             "\xb8\1\0\0\0\x59\xc3"  /* mov $1, %eax; pop %rcx; ret */
                             "\xb8\2\0\0\0\x59\xc3"; /* the same with 2 */
#endif
  char *page =
      mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page, code, sizeof code);
  __builtin___clear_cache(page, page + sizeof code);
  if (hardware_is_on()) /* To a software stack, an instrumented helper's slot is not the JIT's. */
    CHECK(((int (*)(void (*)(void)))page)(deoptimize) == 2);
}

static void *target[5];

FRAME static void leap(void) {
  __builtin_longjmp(target, 1);
}

FRAME static void catch_many(int count) {
  for (volatile int i = 0; i < count; i++) {
    for (volatile int work = 0; work < 300; work++)
      continue;
    if (!__builtin_setjmp(target))
      descend(20, leap);
  }
}

/* The loop leaves more dead entries than a shadow stack of 8 MiB holds. */
CASE(loop_that_never_returns_past_its_jumps) {
  catch_many(1);
  catch_many(55000);
}

static char *volatile page;

static void open_page(int number) {
  CHECK(mprotect(page, 4096, PROT_READ | PROT_WRITE) == 0);
  steps = number;
}

static void *unblock_and_fault(void *unused) {
  uint64_t none = 0;
  CHECK(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &none, NULL, sizeof none) == 0);
  *(volatile char *)page = 1;
  return unused;
}

/* As Go does: a thread starts with every signal blocked, and unblocks them behind libc's back. */
CASE(thread_that_unblocks_by_a_system_call) {
  run_fiber_on(aligned_alloc(16, STACK_BYTES));
  page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  handle(SIGSEGV, open_page, 0);
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, NULL);
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, unblock_and_fault, NULL) == 0);
  CHECK(pthread_join(thread, NULL) == 0 && steps == SIGSEGV);
}

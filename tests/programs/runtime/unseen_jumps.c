/* Jumps up a thread's own chain that the runtime cannot wrap. Built without -fcf-protection,
 * so that __builtin_longjmp leaves the shadow stack behind. */
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "case.h"

static __thread void *target[5];

FRAME static void leap(void) {
  __builtin_longjmp(target, 1);
}

FRAME static void catch_from(int depth) {
  if (!__builtin_setjmp(target))
    descend(depth, leap);
  NO_TAIL_CALL;
}

FRAME static void catch_and_check(void) {
  for (int depth = 0; depth < 700; depth += 230) {
    catch_from(depth);
    CHECK_TRACE();
  }
}

CASE(builtin_longjmp) {
  descend(3, catch_and_check);
}

/* As generated code would: with a frame pointer, and no unwind rules. */
void call_without_rules(int argument, void (*function)(int));
__asm__(".text\ncall_without_rules:" BY_MACHINE(
    "push %rbp; mov %rsp, %rbp; call *%rsi; pop %rbp; ret",
    "stp x29, x30, [sp, #-16]!; mov x29, sp; blr x1; ldp x29, x30, [sp], #16; ret"));

CASE(under_code_without_unwind_rules) {
  call_without_rules(3, catch_from);
  CHECK_TRACE();
}

static void *catch_in_thread(void *unused) {
  catch_and_check();
  NO_TAIL_CALL;
  return unused;
}

CASE(in_a_thread_and_a_child) {
  catch_and_check();
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, catch_in_thread, NULL) == 0);
  CHECK(pthread_join(thread, NULL) == 0 && status_of(catch_and_check) == 0);
}

/* The dead entries are the same as the live ones. */
FRAME static void recurse(int depth, int catcher) {
  if (depth == 0)
    leap();
  if (depth != catcher || !__builtin_setjmp(target))
    recurse(depth - 1, catcher);
  if (depth > catcher)
    CHECK_TRACE();
  NO_TAIL_CALL;
}

CASE(out_of_a_recursion) {
  for (int catcher = 1; catcher < 20; catcher += 3)
    recurse(20, catcher);
}

/* libc's own function, as a library with RTLD_DEEPBIND or in another namespace gets it. */
static void *unwrapped(const char *name) {
  return dlsym(dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD), name);
}

/* The kernel's form of an action, so that a counter can go in front of the runtime's handler. */
static struct {
  void (*handler)(int, siginfo_t *, void *);
  unsigned long rest[3];
} runtimes;
static int faults;

static void count_fault(int number, siginfo_t *info, void *context) {
  faults += info->si_code != SI_TIMER;
  runtimes.handler(number, info, context);
}

static void go_in_front(void (*handler)(int, siginfo_t *, void *)) {
  long (*bare)(long, ...) = unwrapped("syscall");
  CHECK(bare(SYS_rt_sigaction, SIGSEGV, NULL, &runtimes, 8) == 0);
  __typeof__(runtimes) ours = runtimes;
  ours.handler = handler;
  CHECK(bare(SYS_rt_sigaction, SIGSEGV, &ours, NULL, 8) == 0);
}

CASE(one_signal_a_jump) {
  go_in_front(count_fault);
  for (int i = 0; i < 50; i++) {
    catch_from(300);
    recurse(40, 25);
  }
  CHECK(faults == 100);
}

/* As a real x86-64 processor may report a return to an address that is not canonical. */
static void call_it_general_protection(int number, siginfo_t *info, void *context) {
  info->si_code = BY_MACHINE(SI_KERNEL, info->si_code);
  runtimes.handler(number, info, context);
}

FRAME static void smash(void) {
  ((volatile uint64_t *)__builtin_frame_address(0))[1] = 0x4141414141414141;
  USE_RETURN_SLOT;
}

static void report_a_smash(void) {
  CHECK(shstk_report_crashes("report") == 0);
  go_in_front(call_it_general_protection);
  smash();
  NO_TAIL_CALL;
}

CASE(general_protection_at_a_return) {
  char text[512] = "";
  CHECK(setenv("SHSTK_SYMBOLIZER", "", 1) == 0 && WTERMSIG(status_of(report_a_smash)) == SIGSEGV);
  CHECK(fread(text, 1, sizeof text - 1, fopen("report", "r")) > 0);
  CHECK(strstr(text, BY_MACHINE("(SI_KERNEL)", "(SEGV_CPERR)")) &&
        strstr(text, "overwritten with 0x4141414141414141"));
}

static void blame_oneself(int number) {
  _exit(number);
}

FRAME static void leap_from_handler(int number) {
  (void)number;
  descend(2, leap);
}

FRAME static void catch_from_handler(void) {
  if (!__builtin_setjmp(target))
    raise(SIGUSR1);
  NO_TAIL_CALL;
}

CASE(with_handlers) {
  static char stack[1 << 16];
  use_alternate_stack(stack, sizeof stack);
  handle(SIGSEGV, blame_oneself, SA_ONSTACK);
  handle(SIGUSR1, leap_from_handler, SA_ONSTACK | SA_NODEFER);
  catch_and_check();
  catch_from_handler();
  CHECK_TRACE();
}

/* Returns past a call that ended in a jump, with the flags and the scratch registers set. Then
 * gives their sum, with the carry. */
long sum_after_return(void);
#ifdef __aarch64__
__asm__(
    ".text\n"
    "1: br x30\n"
    "2: .cfi_startproc; mov x1, x30; .cfi_register x30, x1; bl 1b; mov x30, x1; .cfi_restore x30\n"
    "mov x16, #1; mov x17, #20; mov x8, #300; mov x0, #4000; cmp x0, x0; ret; .cfi_endproc\n"
    "sum_after_return: .cfi_startproc; str x30, [sp, #-16]!; .cfi_adjust_cfa_offset 16\n"
    ".cfi_offset x30, -16; bl 2b; adc x0, x0, x16; add x0, x0, x17; add x0, x0, x8\n"
    "ldr x30, [sp], #16; .cfi_adjust_cfa_offset -16; .cfi_restore x30; ret; .cfi_endproc");
#else
__asm__(".text\n"
        "1: pop %rax; jmp *%rax\n"
        "2: .cfi_startproc; call 1b\n"
        "mov $1, %r10; mov $20, %r11; mov $300, %rcx; mov $4000, %rax; stc; ret $8; .cfi_endproc\n"
        "sum_after_return: .cfi_startproc; push %rax; .cfi_adjust_cfa_offset 8; call 2b\n"
        ".cfi_adjust_cfa_offset -8; adc %r10, %rax; add %r11, %rax; add %rcx, %rax; ret\n"
        ".cfi_endproc");
#endif

CASE(registers_are_kept) {
  CHECK(sum_after_return() == 4322);
  CHECK_TRACE();
}

static ucontext_t earlier;

FRAME static void go_back(void) {
  ((int (*)(const ucontext_t *))unwrapped("setcontext"))(&earlier);
  NO_TAIL_CALL;
}

/* On AArch64 it ends in a jump, and no return. So its entries stay until this function returns. */
FRAME static void set_contexts(void) {
  static volatile int rounds;
  int (*get)(ucontext_t *) = unwrapped("getcontext");
  int (*set)(const ucontext_t *) = unwrapped("setcontext");
  get(&earlier);
  if (BY_MACHINE(true, !rounds))
    CHECK_TRACE();
  if (++rounds == 1)
    set(&earlier);
  if (rounds == 2)
    descend(5, go_back);
  CHECK(rounds == 3);
}

CASE(unwrapped_setcontext) {
  set_contexts();
  CHECK_TRACE();
}

CASE(unwrapped_vfork) {
  pid_t child = ((pid_t(*)(void))unwrapped("vfork"))();
  if (child == 0)
    _exit(5);
  int status;
  CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 5);
  CHECK_TRACE();
}

static void call_library(void *library) {
  CHECK(library);
  for (int i = 0; i < 3; i++) {
    CHECK(((int (*)(int))dlsym(library, "recover"))(i * 5) == 42);
    CHECK_TRACE();
  }
}

CASE(library_with_deepbind) {
  call_library(dlopen("./jumper.so", RTLD_NOW | RTLD_DEEPBIND));
}

CASE(library_in_another_namespace) {
  call_library(dlmopen(LM_ID_NEWLM, "./jumper.so", RTLD_NOW));
}

FRAME static int logged_frames(void) {
  static char text[1 << 14];
  int count = 0;
  CHECK(shstk_format_trace(text, sizeof text, NULL) > 0);
  for (const char *at = text; (at = strstr(at + 1, "{{{bt:"));)
    count++;
  return count;
}

CASE(a_log_leaves_dead_entries_out) {
  catch_from(1);
  int before = logged_frames();
  if (!__builtin_setjmp(target))
    descend(5, leap);
  CHECK(logged_frames() == before);
}

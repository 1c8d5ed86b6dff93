// Crashes on stacks that are odd, but undamaged.
#include "scenario.h"

#include <alloca.h>
#include <execinfo.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>

// In odd_frames.S. Each calls the function that it is given.
void without_rules(void (*)(void)), with_wrong_rules(void (*)(void)), borrowing_rbp(void (*)(void));
void on_stack(void (*)(void), void *top), by_empty_call(void (*)(void));
void with_wild_stack_pointer(void);

REAL void callback(void) {
  crash_here(); // @callback
  NO_TAIL_CALL();
}

REAL void realigned(size_t size) {
  _Alignas(64) char block[64];
  char *area = alloca(size);
  ESCAPE(block);
  ESCAPE(area);
  callback(); // @realigned
  ESCAPE(block);
}

REAL void many_arguments(int a, int b, int c, int d, int e, int f, int g, int h, size_t size) {
  char area[size + (size_t)(a + b + c + d + e + f + g + h)];
  ESCAPE(area);
  realigned(size); // @many_arguments
  ESCAPE(area);
}

SCENARIO(variable_frames) {
  static volatile int n = 5;
  many_arguments(n, n, n, n, n, n, n, n, (size_t)n); // @variable_frames
  NO_TAIL_CALL();
}

SCENARIO(decoys) {
  void *copies[2][16];
  char text[64];
  fill(text, 'A', sizeof text);
  backtrace(copies[0], 16);
  backtrace(copies[1], 16);
  callback(); // @decoys
  ESCAPE(copies);
}

SCENARIO(null_call) {
  static void (*volatile nothing)(void);
  nothing(); // @null_call
  NO_TAIL_CALL();
}

SCENARIO(in_vdso) {
  clock_getres(CLOCK_MONOTONIC, (struct timespec *)8); // @in_vdso
  NO_TAIL_CALL();
}

// No division faults on AArch64.
REAL void divide_by_zero(void) {
  static volatile int zero, dividend = 7;
  zero = BY_MACHINE(dividend / zero, zero ? dividend : (__builtin_trap(), 0)); // @divide_by_zero
}

REAL void on_divide(int number) {
  (void)number;
  abort(); // @on_divide
}

REAL void on_fault(int number) {
  (void)number;
  divide_by_zero(); // @on_fault
  NO_TAIL_CALL();
}

static void use_alternate_stack(void) {
  enum {
    SIZE = 64 << 10
  };
  sigaltstack(&(stack_t){.ss_sp = malloc(SIZE), .ss_size = SIZE}, NULL);
}

SCENARIO(nested_signals) {
  use_alternate_stack();
  handle(SIGSEGV, on_fault, SA_ONSTACK);
  handle(BY_MACHINE(SIGFPE, SIGTRAP), on_divide, SA_ONSTACK);
  callback(); // @nested_signals
  NO_TAIL_CALL();
}

SCENARIO(signal_at_null) {
  handle(SIGSEGV, on_divide, 0);
  null_call(); // @signal_at_null
  NO_TAIL_CALL();
}

REAL void pong(int depth);

REAL void ping(int depth) {
  if (depth)
    pong(depth - 1); // @ping
  else
    crash_here(); // @ping_last
  NO_TAIL_CALL();
}

void pong(int depth) {
  ping(depth); // @pong
  NO_TAIL_CALL();
}

SCENARIO(mutual_recursion) {
  ping(500); // @mutual_recursion
  NO_TAIL_CALL();
}

REAL void bottomless(volatile int *more) {
  volatile int here = *more;
  if (here)
    bottomless(&here);
  (void)here;
}

SCENARIO(exhaustion) {
  bottomless(&(int){1});
  NO_TAIL_CALL();
}

SCENARIO(generated_code) {
#ifdef __aarch64__
  // str x30, [sp, #-32]!; blr x0; udf #0
  static const uint32_t code[] = {0xf81e0ffe, 0xd63f0000, 0};
#else
  // push %rax; push %rax; push %rax; call *%rdi; ud2
  static const unsigned char code[] = {0x50, 0x50, 0x50, 0xff, 0xd7, 0x0f, 0x0b};
#endif
  void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page, code, sizeof code);
  mprotect(page, 4096, PROT_READ | PROT_EXEC);
  ((void (*)(void (*)(void)))page)(callback); // @generated_code
  NO_TAIL_CALL();
}

SCENARIO(no_rules) {
  without_rules(callback); // @no_rules
  NO_TAIL_CALL();
}

SCENARIO(wrong_rules) {
  with_wrong_rules(callback); // @wrong_rules
  NO_TAIL_CALL();
}

SCENARIO(borrowed_rbp) {
  borrowing_rbp(callback); // @borrowed_rbp
  NO_TAIL_CALL();
}

SCENARIO(switched_stack) {
  static _Alignas(16) char stack[16 << 10];
  on_stack(callback, stack + sizeof stack / 2); // @switched_stack
  NO_TAIL_CALL();
}

SCENARIO(empty_call) {
  by_empty_call(callback); // @empty_call
  NO_TAIL_CALL();
}

SCENARIO(wild_stack_pointer) {
  with_wild_stack_pointer(); // @wild_stack_pointer
  NO_TAIL_CALL();
}

REAL int compare_and_crash(const void *left, const void *right) {
  crash_here(); // @compare_and_crash
  return *(const int *)left - *(const int *)right;
}

SCENARIO(through_qsort) {
  int numbers[] = {3, 1, 2};
  qsort(numbers, 3, sizeof *numbers, compare_and_crash); // @through_qsort
  NO_TAIL_CALL();
}

static jmp_buf landing;

REAL void jump_back(void) {
  longjmp(landing, 1);
}

REAL void deep_then_jump(void) {
  jump_back();
  NO_TAIL_CALL();
}

SCENARIO(return_after_jump) {
  if (!setjmp(landing))
    deep_then_jump();
  NO_TAIL_CALL();
}

SCENARIO(libc_after_jump) {
  if (!setjmp(landing))
    deep_then_jump();
  static volatile size_t length;
  length = strlen((char *)null_pointer); // @libc_after_jump
  (void)length;
}

SCENARIO(context_switch) {
  static ucontext_t here, there;
  static char stack[32 << 10];
  getcontext(&there);
  there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  makecontext(&there, callback, 0);
  swapcontext(&here, &there); // @context_switch
  NO_TAIL_CALL();
}

REAL void destructor(void *unused) {
  (void)unused;
  crash_here(); // @destructor
  NO_TAIL_CALL();
}

REAL void *exiting_thread(void *unused) {
  pthread_key_t key;
  pthread_key_create(&key, destructor);
  pthread_setspecific(key, &key);
  pthread_exit(unused);
}

SCENARIO(after_pthread_exit) {
  pthread_t thread;
  pthread_create(&thread, NULL, exiting_thread, NULL);
  pthread_join(thread, NULL); // @after_pthread_exit
  NO_TAIL_CALL();
}

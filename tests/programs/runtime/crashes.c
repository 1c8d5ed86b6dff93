/* crashes HOW [REPORT]: dies in one of many ways, from `inner`. With REPORT, turns the crash report
 * on by a call; "-" is standard error. */
#include <dlfcn.h>
#include <pthread.h>
#include <shstk.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "machine.h"

#define FRAME __attribute__((noipa))
#define NO_TAIL_CALL __asm__ volatile("" ::: "memory")

static void *outer_return;

static void **return_slot(void *frame) {
  return (void **)frame + 1;
}

FRAME static void smash(void) {
  /* GCC for AArch64 puts the locals above the slot. */
  __attribute__((unused)) char name[16];
  char *volatile target = BY_MACHINE(name, __builtin_frame_address(0));
  memset(target, 'A', 200);
  NO_TAIL_CALL;
}

FRAME static void skip_callers(void) {
  *(void *volatile *)return_slot(__builtin_frame_address(0)) = outer_return;
  USE_RETURN_SLOT;
}

/* libc's own RET goes to a live entry further up: all that the loader's fault has in common. */
FRAME static int redirect_libc(const void *left, const void *right) {
  void *frames[16];
  size_t count = shstk_capture(frames, 16);
  Dl_info here, libc;
  dladdr((void *)qsort, &libc);
  size_t i = 1;
  while (i < count && dladdr(frames[i], &here) && here.dli_fbase == libc.dli_fbase)
    i++;
  /* GCC for AArch64 puts the captured copy above the frame pointer. */
  void *volatile *volatile slot = BY_MACHINE(__builtin_frame_address(0), frames + 16);
  while (*slot != frames[i])
    slot++;
  *slot = outer_return;
  return left != right;
}

FRAME static void smash_libc(void) {
  qsort((int[]){2, 1}, 2, sizeof(int), redirect_libc);
  NO_TAIL_CALL;
}

FRAME static void null(void) {
  *(volatile int *)16 = 0; // @null
}

FRAME static void recurse(void) {
  volatile char pad[64];
  pad[0] = 0;
  if (!pad[0])
    recurse();
  NO_TAIL_CALL;
}

FRAME static void wild_stack(void) {
  __asm__ volatile(BY_MACHINE("mov $0x1000, %rsp; push %rax",
                              "mov x0, #0x1000; mov sp, x0; str x0, [sp, #-16]!"));
}

FRAME static void wreck_heap(void) {
  char *volatile block = malloc(32);
  memset(block - 600, 0x41, 4096);
  null();
  NO_TAIL_CALL;
}

FRAME static void divide(void) {
  volatile int one = 7, zero = 0;
  one = one / zero;
}

FRAME static void give_up(void) {
  abort();
}

FRAME static int abort_comparing(const void *left, const void *right) {
  if (left != right)
    abort();
  return 0;
}

FRAME static void crash_in_callback(void) {
  qsort((int[]){2, 1}, 2, sizeof(int), abort_comparing);
  NO_TAIL_CALL;
}

static void *in_thread(void *function) {
  ((void (*)(void))function)();
  NO_TAIL_CALL;
  return NULL;
}

FRAME static void run_threads(void (*function)(void), int count) {
  pthread_t thread;
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 1 << 18);
  while (count--)
    pthread_create(&thread, &small, in_thread, (void *)function);
  pthread_join(thread, NULL);
}

FRAME static void recurse_in_thread(void) {
  run_threads(recurse, 1);
}

FRAME static void null_in_thread(void) {
  run_threads(null, 1);
}

FRAME static void many_threads(void) {
  run_threads(null, 4);
}

/* With addresses of code, the verdict takes a search of the stack. */
FRAME static void spray(void) {
  void *volatile *slot = return_slot(__builtin_frame_address(0));
  for (int i = 0; i < 4; i++)
    slot[i] = (void *)null;
  USE_RETURN_SLOT;
}

static void stay(void) {
  pause();
}

FRAME static void run_among_others(void (*function)(void)) {
  pthread_t thread;
  for (int i = 0; i < 4; i++)
    pthread_create(&thread, NULL, in_thread, (void *)(i == 2 ? function : stay));
  pause();
}

FRAME static void smash_in_thread(void) {
  run_among_others(smash);
}

FRAME static void spray_in_thread(void) {
  run_among_others(spray);
}

static void leave(int number) {
  _exit(number);
}

FRAME static void own_handler(void) {
  signal(SIGSEGV, leave);
  null();
}

static void pass_on(int number) {
  signal(number, SIG_DFL);
}

FRAME static void handler_passes_on(void) {
  signal(SIGSEGV, pass_on);
  null();
  NO_TAIL_CALL;
}

FRAME static void small_alternate_stack(void) {
  static char stack[1 << 16];
  size_t size = (size_t)sysconf(_SC_MINSIGSTKSZ) + 2048;
  sigaltstack(&(stack_t){.ss_sp = stack + sizeof stack - size, .ss_size = size}, NULL);
  null();
  NO_TAIL_CALL;
}

FRAME static void delete_program(void) {
  unlink((const char *)getauxval(AT_EXECFN));
  null();
  NO_TAIL_CALL;
}

/* As helpers for huge pages do. */
FRAME static void move_code(void) {
  extern char _init[], etext[];
  size_t page = (size_t)getpagesize();
  char *start = _init - (uintptr_t)_init % page;
  size_t size = ((size_t)(etext - start) + page - 1) / page * page;
  char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(memcpy(copy, start, size), size, PROT_READ | PROT_EXEC);
  if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start)
    null();
  NO_TAIL_CALL;
}

FRAME static void blocked_smash(void) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, NULL);
  smash();
  NO_TAIL_CALL;
}

FRAME static void no_descriptors(void) {
  setrlimit(RLIMIT_NOFILE, &(struct rlimit){20, 20});
  while (dup(STDERR_FILENO) >= 0)
    ;
  null();
  NO_TAIL_CALL;
}

/* Starts a coroutine as many libraries do: by returning on a new stack. */
FRAME static void switch_stack(void) {
  static _Alignas(16) void *stack[1024];
  stack[1000] = (void *)abort;
  __asm__ volatile(BY_MACHINE("mov %0, %%rsp; ret", "mov sp, %0; ldr x30, [sp]; ret")
                   :
                   : "r"(&stack[1000])
                   : "memory");
}

void return_on_stack(void **top);
__asm__(".text\nreturn_on_stack:" BY_MACHINE("mov %rdi, %rsp; ret",
                                             "mov sp, x0; ldr x30, [sp]; ret"));

static void start_on_new_stack(void (*function)(void)) {
  static _Alignas(16) void *stack[4096];
  stack[4000] = (void *)function;
  return_on_stack(&stack[4000]);
}

FRAME static void crash_after_switch(void) {
  start_on_new_stack(null);
}

FRAME static void crash_in_heir(void) {
  start_on_new_stack(null_in_thread);
}

static void *own_buffer[5];

FRAME static void jump_by_hand(void) {
  __builtin_longjmp(own_buffer, 1);
}

FRAME static void own_jump(void) {
  if (!__builtin_setjmp(own_buffer))
    jump_by_hand();
  NO_TAIL_CALL;
}

#define WAY(name)                                                                                  \
  { #name, name }
static const struct {
  const char *name;
  void (*function)(void);
} ways[] = {WAY(smash),
            WAY(skip_callers),
            WAY(smash_libc),
            WAY(null),
            WAY(recurse),
            WAY(wild_stack),
            WAY(wreck_heap),
            WAY(divide),
            WAY(give_up),
            WAY(recurse_in_thread),
            WAY(many_threads),
            WAY(own_handler),
            WAY(handler_passes_on),
            WAY(small_alternate_stack),
            WAY(blocked_smash),
            WAY(no_descriptors),
            WAY(switch_stack),
            WAY(crash_after_switch),
            WAY(crash_in_heir),
            WAY(delete_program),
            WAY(move_code),
            WAY(smash_in_thread),
            WAY(spray_in_thread),
            WAY(own_jump),
            WAY(crash_in_callback)};

FRAME static void inner(const char *how) {
  for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
    if (strcmp(how, ways[i].name) == 0)
      ways[i].function(); // @inner
  NO_TAIL_CALL;
}

FRAME static void outer(const char *how) {
  outer_return = __builtin_return_address(0);
  inner(how);
  NO_TAIL_CALL;
}

int main(int argc, char **argv) {
  if (argc > 2 && shstk_report_crashes(strcmp(argv[2], "-") ? argv[2] : NULL) != 0)
    return 1;
  if (chdir(getenv("CRASH_IN") ? getenv("CRASH_IN") : ".") == 0)
    outer(argv[1]);
  return 0;
}

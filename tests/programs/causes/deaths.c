// One way to die for each argument.
#include <alloca.h>
#include <assert.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, used))

#ifdef __aarch64__
#define MOVE(to, from) (*(volatile long *)(to) = *(const volatile long *)(from))
#define ALIGNED_STORE "stlr xzr, [%0]"
#define RETURN_TO_NULL "mov x30, #0; ret"
#else
#define MOVE(to, from)                                                                             \
  __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"((size_t){64}) : : "memory")
#define ALIGNED_STORE "movaps %%xmm0, (%0)"
#define RETURN_TO_NULL "push $0; ret"
#endif

typedef void action(void);

static volatile int sink, zero;
static int *volatile nowhere;
static action *volatile hook;
static const char *text = "";

KEPT static void assertion(void) {
  assert(zero == 1);
}

KEPT static void given_text(void) {
  __assert_fail(text, "file.c", 1, "function");
}

KEPT static void double_free(void) {
  void *volatile block = malloc(24);
  free(block);
  free(block);
}

static sigjmp_buf escape;

static void leave_handler(int number) {
  signal(number, SIG_DFL);
  siglongjmp(escape, 1);
}

KEPT static void stale_message(void) {
  signal(SIGABRT, leave_handler);
  if (!sigsetjmp(escape, 1))
    assertion();
  abort();
}

static void *fail_too(void *unused) {
  double_free();
  return unused;
}

// The first thread's handler waits until the second has replaced the message.
static void take_turns(int number) {
  static volatile int arrivals;
  pthread_t thread;
  if (arrivals++)
    for (;;)
      pause();
  pthread_create(&thread, NULL, fail_too, NULL);
  while (arrivals < 2)
    sched_yield();
  signal(number, SIG_DFL); // @replaced
}

KEPT static void two_messages(void) {
  signal(SIGABRT, take_turns);
  assertion();
}

// More than is kept of a stream, on both sides of the message.
KEPT static void assertion_in_large_heap(void) {
  const size_t size = 40 << 20, hole = 16 << 10;
  char *heap = mmap(NULL, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memset(heap, 1, 2 * size);
  while ((char *)mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) > heap)
    continue;
  munmap(heap + hole, 4096);
  assertion();
}

KEPT static void null_read(void) {
  sink = nowhere[2]; // @null_read
}

KEPT static void null_write(void) {
  nowhere[2] = 1; // @null_write
}

KEPT static void constant_write(void) {
  *(volatile char *)"constant" = 1; // @constant_write
}

KEPT static void wild_read(void) {
  nowhere = (int *)0x4141414141414141;
  sink = *nowhere; // @wild_read
}

static inline __attribute__((always_inline)) void move(void *to, const void *from) {
  MOVE(to, from); // @move
}

static _Alignas(16) char room[128];

KEPT static void copy_from_null(void) {
  move(room, NULL);
}

KEPT static void copy_to_null(void) {
  move(NULL, room);
}

KEPT static void misaligned(void) {
  __asm__ volatile(ALIGNED_STORE : : "r"(room + 15) : "memory"); // @misaligned
}

KEPT static void past_file_end(void) {
  const volatile int *page = mmap(NULL, 4096, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
  sink = *page; // @past_file_end
}

KEPT static void division(void) {
  sink = sink / zero; // @division
}

KEPT static void trap(void) {
  __builtin_trap(); // @trap
}

KEPT static void null_call(void) {
  hook(); // @call
  sink++;
}

KEPT static void call_into_data(void) {
  hook = (action *)room;
  null_call();
}

KEPT static void wild_call(void) {
  hook = (action *)0x4141414141414141;
  null_call();
}

KEPT static void call_member(action **table) {
  table[3](); // @call_member
  sink++;
}

KEPT static void null_member(void) {
  action **volatile table = calloc(8, sizeof *table);
  call_member(table);
}

KEPT static void pass_on(void) {
  hook(); // @pass_on
}

KEPT static void null_tail_call(void) {
  pass_on();
  sink++;
}

KEPT static void return_to_null(void) {
  __asm__ volatile(RETURN_TO_NULL);
}

KEPT static void ping(void);

KEPT static void pong(void) {
  if (!zero)
    ping();
  sink++;
}

KEPT static void ping(void) {
  if (!zero)
    pong();
  sink++;
}

static void *start_ping(void *unused) {
  ping();
  return unused;
}

KEPT static void thread_recursion(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, start_ping, NULL);
  pthread_join(thread, NULL);
}

KEPT static void context_recursion(void) {
  const size_t size = 64 << 10;
  static ucontext_t context;
  char *stack = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(stack, 4096, PROT_NONE);
  getcontext(&context);
  context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
  makecontext(&context, ping, 0);
  setcontext(&context);
}

KEPT static void large_frame(void) {
  volatile char *bytes = alloca((64 << 20) + zero);
  bytes[0] = 1;
}

// It runs into the same guard as a recursion would.
KEPT static void underrun(void) {
  char bytes[16];
  for (volatile char *at = bytes - 1024 + zero;; at -= 64)
    *at = 1; // @underrun
}

static void raise_again(int number) {
  signal(number, SIG_DFL);
  raise(number);
}

static void catch_signal(int number, void (*handler)(int)) {
  static char stack[64 << 10];
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
  sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_NODEFER | SA_ONSTACK},
            NULL);
}

KEPT static void caught_write(void) {
  catch_signal(SIGSEGV, raise_again);
  null_write();
}

KEPT static void caught_recursion(void) {
  catch_signal(SIGSEGV, raise_again);
  ping();
}

// The handler's context still has the number and the address of the old fault.
KEPT static void sent_signal(void) {
  catch_signal(SIGSEGV, leave_handler);
  if (!sigsetjmp(escape, 1))
    null_write();
  catch_signal(SIGSEGV, raise_again);
  raise(SIGSEGV);
}

#define DEATH(name)                                                                                \
  { #name, name }

static const struct {
  const char *name;
  action *die;
} deaths[] = {
    DEATH(assertion),
    DEATH(given_text),
    DEATH(double_free),
    DEATH(stale_message),
    DEATH(two_messages),
    DEATH(assertion_in_large_heap),
    DEATH(null_read),
    DEATH(null_write),
    DEATH(constant_write),
    DEATH(wild_read),
    DEATH(copy_from_null),
    DEATH(copy_to_null),
    DEATH(misaligned),
    DEATH(past_file_end),
    DEATH(division),
    DEATH(trap),
    DEATH(null_call),
    DEATH(call_into_data),
    DEATH(wild_call),
    DEATH(null_member),
    DEATH(null_tail_call),
    DEATH(return_to_null),
    DEATH(ping),
    DEATH(thread_recursion),
    DEATH(large_frame),
    DEATH(underrun),
    DEATH(context_recursion),
    DEATH(caught_write),
    DEATH(caught_recursion),
    DEATH(sent_signal),
    DEATH(abort),
};

int main(int argc, char **argv) {
  if (argc > 2)
    text = argv[2];
  for (size_t i = 0; argc > 1 && i < sizeof deaths / sizeof *deaths; i++)
    if (strcmp(argv[1], deaths[i].name) == 0)
      deaths[i].die();
  return 2;
}

// Correct fibers, which several threads run until the input ends: fibers SEED [abort|overflow].
//
// SWITCH picks how they change stacks. Each thread keeps its fibers' stacks in another kind of
// place. The two kinds of fiber share no function, so a trace that mixes two stacks shows as such.
#include <alloca.h>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#define UCONTEXT 1
#define BOOST 2
#define BY_HAND 3
#ifndef SWITCH
#define SWITCH UCONTEXT
#endif

#if SWITCH == UCONTEXT
#include <ucontext.h>
#elif SWITCH == BOOST
#include <boost/context/detail/fcontext.hpp>
using namespace boost::context::detail;
#endif

#ifdef __clang__
#define FUNCTION extern "C" __attribute__((noinline))
#else
#define FUNCTION extern "C" __attribute__((noipa))
#endif
#define INLINE static inline __attribute__((always_inline))
#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

enum {
  FIBERS = 4,
  STACK_BYTES = 48 << 10,
  PLACES = 5
};

struct Fiber {
  unsigned number, seed;
  bool has_ended;
#if SWITCH == UCONTEXT
  ucontext_t own, scheduler;
#else
  void *own, *scheduler;
#endif
};

static std::atomic<bool> stopping;
static std::atomic<int> started;
static const char *ending = "";
static unsigned first_seed;
static thread_local Fiber *current;

INLINE unsigned next_random(unsigned *seed) {
  return (*seed = *seed * 1103515245 + 12345) >> 16;
}

extern "C" void switch_stacks(void **from, void *to);
extern "C" void fiber_trampoline();

INLINE void to_scheduler(Fiber *fiber) {
#if SWITCH == UCONTEXT
  swapcontext(&fiber->own, &fiber->scheduler);
#elif SWITCH == BOOST
  fiber->scheduler = jump_fcontext(fiber->scheduler, nullptr).fctx;
#else
  switch_stacks(&fiber->own, fiber->scheduler);
#endif
}

FUNCTION void spin(unsigned turns) {
  for (volatile unsigned i = 0; i < turns; i = i + 1) {
  }
}

FUNCTION void yield(Fiber *fiber) {
  to_scheduler(fiber);
  USE(fiber);
}

FUNCTION void inner_a(Fiber *fiber) {
  char line[40];
  USE(line);
  spin(next_random(&fiber->seed) % 32);
  if (!strcmp(ending, "abort") && next_random(&fiber->seed) % 16 == 0)
    abort();
  if (!strcmp(ending, "overflow")) {
    char *volatile start = line;
    memset(start, 'A', 200);
    __builtin_trap();
  }
  yield(fiber);
  USE(line);
}

FUNCTION void outer_a(Fiber *fiber) {
  char room[300];
  USE(room);
  inner_a(fiber);
  USE(room);
}

FUNCTION void inner_b(Fiber *fiber) {
  USE(alloca(16 + next_random(&fiber->seed) % 200));
  yield(fiber);
  spin(next_random(&fiber->seed) % 32);
  USE(fiber);
}

static void (*volatile inner_of_b)(Fiber *) = inner_b;

FUNCTION void outer_b(Fiber *fiber) {
  inner_of_b(fiber);
  USE(fiber);
}

#if SWITCH == BOOST
#define START(name)                                                                                \
  FUNCTION void name(transfer_t from) {                                                            \
    Fiber *fiber = current;                                                                        \
    fiber->scheduler = from.fctx;
#else
#define START(name)                                                                                \
  FUNCTION void name() {                                                                           \
    Fiber *fiber = current;
#endif

#define RUN(work)                                                                                  \
  for (unsigned turns = next_random(&fiber->seed) % 64; turns--;) {                                \
    spin(8);                                                                                       \
    work(fiber);                                                                                   \
  }                                                                                                \
  fiber->has_ended = true;                                                                         \
  if (SWITCH != UCONTEXT)                                                                          \
    to_scheduler(fiber);                                                                           \
  USE(fiber);                                                                                      \
  }

START(start_a)
RUN(outer_a)
START(start_b)
RUN(outer_b)

// Without optimisation this ends in its call, so the next function's start looks like a return
// address.
FUNCTION void give_up() {
  abort();
}

FUNCTION void fiber_returned() {
  give_up();
}

#if SWITCH == BY_HAND
// The first function's return address is null, a function to end in, a marker, or left as it was.
// Or a trampoline calls that function.
INLINE void *first_frame(char *stack, void (*start)(), unsigned choice) {
  uintptr_t *top = reinterpret_cast<uintptr_t *>(stack + STACK_BYTES) - 2;
  const uintptr_t endings[] = {0, reinterpret_cast<uintptr_t>(fiber_returned), 0xdeadbeefdeadbeef,
                               0xa5a5a5a5a5a5a5a5};
  uintptr_t entry = reinterpret_cast<uintptr_t>(start), way = choice % 5;
  uintptr_t trampoline = reinterpret_cast<uintptr_t>(fiber_trampoline);
#ifdef __x86_64__
  if (way < 4)
    *--top = endings[way];
  *--top = way < 4 ? entry : trampoline;
  for (int i = 0; i < 6; i++)
    *--top = way < 4 ? endings[way & 2 ? way : 0] : entry;
#else
  top -= 14;
  for (int i = 0; i < 11; i++)
    top[i] = way < 4 ? endings[way & 2 ? way : 0] : entry;
  top[11] = way < 4 ? endings[way] : 0;
  top[12] = way < 4 ? entry : trampoline;
#endif
  return top;
}
#endif

FUNCTION void make_fiber(Fiber *fiber, char *stack) {
  auto start = fiber->number % 2 ? start_b : start_a;
  fiber->has_ended = false;
  if (next_random(&fiber->seed) % 4 == 0)
    memset(stack + STACK_BYTES - 4096, 0xa5, 4096);
#if SWITCH == UCONTEXT
  getcontext(&fiber->own);
  fiber->own.uc_stack = {stack, 0, STACK_BYTES};
  fiber->own.uc_link = &fiber->scheduler;
  makecontext(&fiber->own, start, 0);
#elif SWITCH == BOOST
  fiber->own = make_fcontext(stack + STACK_BYTES, STACK_BYTES, start);
#else
  fiber->own = first_frame(stack, start, next_random(&fiber->seed));
#endif
}

FUNCTION void run_fiber(Fiber *fiber) {
  current = fiber;
#if SWITCH == UCONTEXT
  swapcontext(&fiber->scheduler, &fiber->own);
#elif SWITCH == BOOST
  fiber->own = jump_fcontext(fiber->own, nullptr).fctx;
#else
  switch_stacks(&fiber->scheduler, fiber->own);
#endif
  USE(fiber);
}

FUNCTION void schedule(char *stacks, unsigned seed) {
  Fiber fibers[FIBERS];
  for (unsigned i = 0; i < FIBERS; i++) {
    fibers[i].number = i;
    fibers[i].seed = next_random(&seed);
    fibers[i].has_ended = true;
  }
  started++;
  while (!stopping.load(std::memory_order_relaxed)) {
    Fiber *fiber = &fibers[next_random(&seed) % FIBERS];
    if (fiber->has_ended)
      make_fiber(fiber, stacks + fiber->number * STACK_BYTES);
    run_fiber(fiber);
  }
}

FUNCTION void *work(void *argument) {
  alignas(16) static char global[FIBERS * STACK_BYTES];
  alignas(16) char local[FIBERS * STACK_BYTES];
  void **lent = static_cast<void **>(argument);
  unsigned place = (reinterpret_cast<uintptr_t>(lent[0]) + first_seed) % PLACES;
  void *places[PLACES] = {
      malloc(sizeof local), global, local, lent[1],
      mmap(nullptr, sizeof local, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)};
  schedule(static_cast<char *>(places[place]), first_seed + place);
  USE(local);
  return nullptr;
}

int main(int, char **arguments) {
  alignas(16) char lent_stacks[FIBERS * STACK_BYTES];
  first_seed = static_cast<unsigned>(atoi(arguments[1]));
  ending = arguments[2] ? arguments[2] : "";
  uintptr_t count = *ending ? 1 : PLACES;
  pthread_t threads[PLACES];
  void *lent[PLACES][2];
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 512 << 10);
  for (uintptr_t i = 0; i < count; i++) {
    lent[i][0] = reinterpret_cast<void *>(i);
    lent[i][1] = lent_stacks;
    pthread_create(&threads[i], &attributes, work, lent[i]);
  }
  while (started < static_cast<int>(count))
    sched_yield();
  puts("ready");
  fflush(stdout);
  while (*ending || getchar() != EOF)
    sched_yield();
  stopping = true;
  for (uintptr_t i = 0; i < count; i++)
    pthread_join(threads[i], nullptr);
}

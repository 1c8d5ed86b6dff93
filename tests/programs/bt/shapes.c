// Frames of the shapes that are hard to read from machine code. The argument names one, and the
// program crashes inside it.
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define APART __attribute__((noinline))
#define USE(value) __asm__ volatile("" : : "r"(value) : "memory")

static volatile int one = 1;
static volatile long sink;
static int *volatile nowhere;

APART static long crash(long value) {
  *nowhere = 1;
  return value + sink;
}

// This leaves nothing of its caller's in the registers that a call preserves.
APART static long busy(long a) {
  long b = sink, c = sink, d = sink, e = sink, f = sink, g = sink;
  long (*volatile pointer)(long) = crash;
  return (((((pointer(a) + a) * b + c) * d + e) * f) ^ g) + 1;
}

APART static long shrink_wrapped(long value) {
  if (value != 1)
    return 0;
  return busy(value) + value;
}

APART static long table(long value) {
  for (;; value = sink) {
    switch (value) {
    case 0:
      sink = crash(3) * 5;
      break;
    case 1:
      sink = busy(value) + 7;
      break;
    case 2:
      return shrink_wrapped(sink) - 1;
    case 3:
      sink *= 9;
      break;
    case 4:
      sink ^= busy(4);
      break;
    case 5:
      abort();
    default:
      sink--;
    }
  }
}

APART static long allocated(long value) {
  USE(alloca((size_t)value * 100));
  return busy(value) + 1;
}

APART static long realigned(long value) {
  _Alignas(128) char block[128];
  USE(block);
  return busy(value) + 1;
}

APART static long realigned_and_allocated(long value) {
  _Alignas(128) char block[128];
  USE(block);
  USE(alloca((size_t)value * 100));
  return busy(value) + 1;
}

APART static long large(long value) {
  char block[300000];
  USE(block);
  return busy(value) + 1;
}

APART __attribute__((cold, noreturn)) static void give_up(long value) {
  USE(&value);
  abort();
}

APART static long cold(long value) {
  char block[40];
  USE(block);
  if (value == one)
    give_up(value);
  return busy(value) + 1;
}

APART static long endless(long value) {
  for (;;)
    sink = busy(value);
}

APART static long tail_call(long value) {
  USE(&value);
  return allocated(one);
}

APART long many(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j) {
  return busy(a + b + c + d + e + f + g + h + i + j) + 1;
}

APART static long stack_arguments(long value) {
  return many(value, sink, sink, sink, sink, sink, sink, sink, sink, sink) + 1;
}

static void handle(int number) {
  sink = busy(number);
}

APART static long in_handler(long value) {
  signal(SIGUSR1, handle);
  return raise(SIGUSR1) + value;
}

static void *start(void *unused) {
  sink = busy(1);
  return unused;
}

APART static long in_thread(long value) {
  pthread_t thread;
  pthread_create(&thread, NULL, start, NULL);
  return pthread_join(thread, NULL) + value;
}

// The frame pointer leads to a record, whose second word is the return address.
APART static void return_to_zero(void) {
  sink = shrink_wrapped(sink);
  ((void *volatile *)__builtin_frame_address(0))[1] = NULL;
}

APART static long zero_on_fiber(long value) {
  char stack[1 << 16] = {0};
  ucontext_t own, fiber;
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  fiber.uc_link = NULL;
  makecontext(&fiber, return_to_zero, 0);
  return swapcontext(&own, &fiber) + value;
}

#define SHAPE(name)                                                                                \
  { #name, name }

static const struct {
  const char *name;
  long (*run)(long);
} shapes[] = {
    SHAPE(shrink_wrapped), SHAPE(table),     SHAPE(allocated),
    SHAPE(realigned),      SHAPE(large),     SHAPE(realigned_and_allocated),
    SHAPE(cold),           SHAPE(endless),   SHAPE(tail_call),
    SHAPE(in_handler),     SHAPE(in_thread), SHAPE(stack_arguments),
    SHAPE(zero_on_fiber),
};

int main(int argc, char **argv) {
  for (size_t i = 0; argc == 2 && i < sizeof shapes / sizeof *shapes; i++)
    if (strcmp(argv[1], shapes[i].name) == 0)
      sink = shapes[i].run(one);
  return 2;
}

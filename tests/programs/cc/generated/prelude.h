/* What every program of tests/support/generator begins with. It is both C and C++. */
#ifndef GENERATED_PRELUDE_H
#define GENERATED_PRELUDE_H

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include "assembly.h"
#include "conventions.h"

#if __has_include(<shstk.h>)
#include <shstk.h>
#else
#define SHSTK_UNINSTRUMENTED __attribute__((noinline))
#endif

#define NOINLINE __attribute__((noinline))

/* Functions that return nothing leave their results here. */
static u64 trail;
static u64 counter;
__thread u64 of_thread;
static volatile u64 unknown_zero;

/* The types of arguments and results. Each is made from a number, and folded into one. Floating
 * point values are small whole numbers, so no compiler's choice of instructions rounds them. */
typedef unsigned __int128 u128;
typedef long double extended;
typedef u64 vector __attribute__((vector_size(16)));
typedef struct {
  u64 whole;
  double real;
} pair;
typedef struct {
  u64 a, b, c, d;
} quad;

#define TO_u64(x) (x)
#define OF_u64(x) (x)
#define TO_unsigned(x) ((unsigned)(x))
#define OF_unsigned(x) ((u64)(x))
#define TO_double(x) ((double)(int)((x) % 65521))
#define OF_double(x) ((u64)(long)(x))
#define TO_extended(x) ((extended)TO_double(x))
#define OF_extended(x) OF_double(x)
#define TO_u128(x) ((u128)(x) << 64 | ~(x))
#define OF_u128(x) ((u64)((x) >> 64) * 3 + (u64)(x))
#define TO_vector(x) ((vector){x, (x) >> 7})
#define OF_vector(x) ((x)[0] * 3 + (x)[1])
#define TO_pair(x) ((pair){x, TO_double(x)})
#define OF_pair(x) ((x).whole + OF_double((x).real))
#define TO_quad(x) ((quad){x, (x) >> 3, ~(x), (x) + 9})
#define OF_quad(x) ((x).a + (x).b * 3 + (x).c * 5 + (x).d * 9)

/* A pointer to the function, which the compiler cannot follow. */
#define UNKNOWN(function) ((__typeof__(&function))((u64)function + unknown_zero))
#define ROTATE(x, count) ((x) << (count) | (x) >> (64 - (count)))

NOINLINE static u64 sum_words(const u64 *words, u64 count) {
  u64 sum = 0;
  while (count--)
    sum = sum * 3 + words[count];
  return sum;
}

/* Its arguments are pairs of a u64 and a double. */
NOINLINE static u64 sum_pairs(int count, ...) {
  va_list arguments;
  va_start(arguments, count);
  u64 sum = 0;
  while (count--) {
    sum = sum * 3 + va_arg(arguments, u64);
    sum ^= OF_double(va_arg(arguments, double));
  }
  va_end(arguments);
  return sum;
}

NOINLINE NO_CALLER_SAVED static void note_quietly(u64 x) {
  volatile u64 cells[4] = {x, x >> 9, x >> 18, x >> 27};
  trail = trail * 3 + cells[x & 3];
}

NOINLINE __attribute__((cold)) static void note_rarely(u64 x) {
  trail += x;
}

/* A depth of a few hundred makes the shadow stack grow. */
NOINLINE static u64 descend(u64 depth, u64 x) {
  return depth ? (descend(depth - 1, x * 5 + depth) ^ x) * 3 + 1 : x;
}

NOINLINE static void leap(jmp_buf target, u64 depth) {
  if (depth)
    leap(target, depth - 1);
  else if (!unknown_zero)
    longjmp(target, 1);
  trail++;
}

#ifdef __cplusplus
struct Guard {
  u64 value;
  ~Guard() {
    trail = trail * 5 + value;
  }
};

struct Left {
  u64 left = 1;
  virtual u64 first(u64 x) = 0;
};

/* A class that derives from both has its second() called through a thunk. */
struct Right {
  u64 right = 2;
  virtual u64 second(u64 x) = 0;
};
#endif

/* Prints what each function gives for several inputs. It is called once more in a new thread, where
 * the first gate finds no shadow stack and takes its slow path. */
struct job {
  u64 (*caller)(u64);
  u64 value;
};

SHSTK_UNINSTRUMENTED static void *do_job(void *argument) {
  struct job *job = (struct job *)argument;
  job->value = job->caller(job->value);
  return NULL;
}

static void report(const char *name, u64 (*caller)(u64)) {
  struct job job = {caller, unknown_zero};
  for (u64 round = 1; round <= 24; round++) {
    job.value += round * 0x9e3779b97f4a7c15;
    job.value ^= job.value >> 29;
    pthread_t thread;
    if (round % 8)
      job.value += caller(job.value);
    else if (pthread_create(&thread, NULL, do_job, &job) || pthread_join(thread, NULL))
      __builtin_abort();
  }
  printf("%s %lx %lx\n", name, job.value, trail);
  fflush(stdout);
}

#endif

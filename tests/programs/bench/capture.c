// Measures ways to capture a stack of FRAMES frames, all from one call site.
//
//   capture hot|cold|steps|qsort|new|fresh software|hardware FRAMES
//
// With qsort, the innermost frames include those of a sort. With new, each capture is made by
// malloc, which operator new has called. With fresh, all the frames are made anew before each
// capture, and the time that takes is subtracted.
//
// Each line of output is a method, its cost in nanoseconds or instructions, and the addresses that
// it gave. The cost of calling a function that does nothing is subtracted, except where
// the loop has nothing else in it.
#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <x86intrin.h>

#include "shstk.h"

#define PLAIN SHSTK_UNINSTRUMENTED

enum {
  MAX_FRAMES = 512,
  ROUNDS = 101,
  ROUND_NS = 500000,
  EVICTION_BYTES = 128 << 20,
  LINE_BYTES = 64,
  TRAP_FLAG = 0x100,
};

typedef size_t capture_function(void **frames, size_t max);

static struct method {
  const char *name;
  capture_function *capture;
  double samples[ROUNDS];
  long calls; // in a sample
  void *frames[MAX_FRAMES];
  size_t count;
} methods[8];
static size_t method_count, wanted;
static void *frames[MAX_FRAMES];
static void *copied[MAX_FRAMES * 3 / 2]; // Not a whole page from `frames`: that slows a copy down.
static enum {
  HOT,
  COLD,
  STEPS,
  QSORT,
  NEW,
  FRESH,
} mode;
static const char *const mode_names[] = {"hot", "cold", "steps", "qsort", "new", "fresh"};
static volatile long steps;

PLAIN static size_t nothing(void **to, size_t max) {
  __asm__ volatile("" : : "r"(to), "r"(max));
  return 0;
}

PLAIN static size_t walk_frame_pointers(void **to, size_t max) {
  size_t count = 0;
  for (void **frame = __builtin_frame_address(0); count < max; frame = frame[0]) {
    to[count++] = frame[1];
    if ((void **)frame[0] <= frame)
      break;
  }
  return count;
}

PLAIN static size_t copy_plainly(void **to, size_t max) {
  return (size_t)memcpy(to, copied, max * sizeof *to); // A tail call, so that memcpy is bare.
}

PLAIN static size_t format(unsigned flags, size_t max) {
  static char text[MAX_FRAMES * 64];
  struct shstk_log_options options = {.size = sizeof options, .flags = flags, .max_frames = max};
  if (shstk_format_trace(text, sizeof text, &options) < (int)(max * strlen("{{{bt:0:0x0:ra}}}")))
    abort();
  return 0;
}

PLAIN static size_t format_bare(void **to, size_t max) {
  (void)to;
  return format(SHSTK_LOG_BARE, max);
}

PLAIN static size_t format_whole(void **to, size_t max) {
  (void)to;
  return format(0, max);
}

PLAIN static double now(void) {
  struct timespec time;
  _mm_lfence();
  clock_gettime(CLOCK_MONOTONIC, &time);
  _mm_lfence();
  return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

PLAIN static void evict_caches(void) {
  static volatile char junk[EVICTION_BYTES];
  for (size_t i = 0; i < sizeof junk; i += LINE_BYTES)
    junk[i]++;
  now();
}

PLAIN static void count_step(int signal) {
  (void)signal;
  steps++;
}

void *__libc_malloc(size_t size);
void *operator_new(size_t size) __asm__("_Znwm");

static capture_function *malloc_captures;
static size_t captured;

// As an allocation profiler's, this is not instrumented.
PLAIN void *malloc(size_t size) {
  if (!malloc_captures)
    return __libc_malloc(size);
  captured = malloc_captures(frames, wanted);
  return frames;
}

__attribute__((noinline)) static void capture_afresh(capture_function *capture, size_t depth) {
  volatile char locals[40];
  locals[0] = 0;
  if (depth)
    capture_afresh(capture, depth - 1);
  else
    captured = capture(frames, wanted);
  locals[1] = locals[0];
}

// Returns the cost of one call. As the innermost frame, it is not inlined.
__attribute__((noinline)) static double sample(struct method *method) {
  capture_function *capture = method->capture;
  size_t count = 0, max = wanted;
  unsigned long long flags = __readeflags();
  if (mode == COLD)
    evict_caches();
  if (mode == NEW)
    capture(frames, max); // Its first call may allocate.
  steps = 0;
  double start = now();
  __writeeflags(mode == STEPS ? flags | TRAP_FLAG : flags);
  if (mode == NEW || mode == FRESH) {
    malloc_captures = mode == NEW ? capture : NULL;
    for (long left = method->calls; left > 0; left--)
      mode == NEW ? (void)operator_new(1) : capture_afresh(capture, max);
    malloc_captures = NULL;
    count = captured;
  } else {
    for (long left = method->calls; left > 0; left--)
      count = capture(frames, max);
  }
  __writeeflags(flags);
  double cost = mode == STEPS ? (double)steps : now() - start;
  method->count = capture == copy_plainly ? 0 : (unsigned)count;
  memcpy(method->frames, frames, sizeof frames);
  return cost / (double)method->calls;
}

// The methods take turns, so that a busy moment hurts them alike. The first round warms them up.
__attribute__((noinline)) static void measure(void) {
  int rounds = mode == STEPS ? 1 : ROUNDS;
  for (int round = -2; round < rounds; round++) {
    for (struct method *method = methods; method < methods + method_count; method++) {
      double cost = sample(method);
      if (round >= 0)
        method->samples[round] = cost;
      else if (mode != COLD && mode != STEPS)
        method->calls = 1 + (long)(ROUND_NS / cost);
    }
  }
}

static int measure_once(const void *left, const void *right) {
  static bool is_done;
  if (!is_done)
    measure();
  is_done = true;
  return *(const char *)left - *(const char *)right;
}

__attribute__((noinline)) static void measure_at_bottom(void) {
  char items[32] = "";
  if (mode == QSORT)
    qsort(items, sizeof items, 1, measure_once);
  else
    measure();
}

// Four functions, so that the unwinders meet more than one rule.
#define LEVEL(name, next)                                                                          \
  static void next(size_t depth);                                                                  \
  __attribute__((noinline)) static void name(size_t depth) {                                       \
    volatile char locals[40];                                                                      \
    locals[0] = 0;                                                                                 \
    depth ? next(depth - 1) : measure_at_bottom();                                                 \
    locals[1] = locals[0];                                                                         \
  }
LEVEL(first, second)
LEVEL(second, third)
LEVEL(third, fourth)
LEVEL(fourth, first)

static void add(const char *name, void *capture) {
  if (capture)
    methods[method_count++] = (struct method){.name = name, .capture = capture, .calls = 1};
}

// libunwind defines backtrace too, so it stays out of the global scope. Both take an int, which
// the calling convention passes as it does a size_t.
static void *from_library(const char *library, const char *name) {
  void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  return handle ? dlsym(handle, name) : NULL;
}

static int ascending(const void *left, const void *right) {
  double a = *(const double *)left, b = *(const double *)right;
  return (a > b) - (a < b);
}

static double median(struct method *method) {
  size_t count = mode == STEPS ? 1 : ROUNDS;
  qsort(method->samples, count, sizeof *method->samples, ascending);
  return method->samples[count / 2];
}

int main(int count, char **arguments) {
  if (count != 4 || (wanted = strtoul(arguments[3], NULL, 10)) > MAX_FRAMES)
    return 2;
  while (strcmp(arguments[1], mode_names[mode]) != 0)
    if (++mode > FRESH)
      return 2;
  add("nothing", nothing);
  add("shstk_capture", (shstk_capture));
  add("memcpy", copy_plainly);
  if (mode != QSORT && mode != NEW) // The system's libraries keep none.
    add("frame pointers", walk_frame_pointers);
  if (mode != STEPS) {
    add("unw_backtrace", from_library("libunwind.so.8", "unw_backtrace"));
    add("backtrace", from_library("libc.so.6", "backtrace"));
    add("format, bare", format_bare);
    add("format, with modules", format_whole);
  }
  if (arguments[2][0] == 'h' && shstk_enable() != 0)
    return 1;
  signal(SIGTRAP, count_step);
  first(wanted);
  for (struct method *method = methods + 1; method < methods + method_count; method++) {
    printf("%s\t%.2f", method->name,
           median(method) - (mode == HOT || mode == QSORT ? 0 : median(methods)));
    for (size_t i = 0; i < method->count; i++)
      printf("\t%p", method->frames[i]);
    putchar('\n');
  }
  return 0;
}

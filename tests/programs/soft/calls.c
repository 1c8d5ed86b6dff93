/* Prints the nanoseconds of processor time that one call takes, in a tree of small calls. */
#include <stdio.h>
#include <time.h>

#define DEPTH 22

__attribute__((noipa)) static long count_calls(int depth) {
  if (depth == 0)
    return 1;
  long calls = 1 + count_calls(depth - 1);
  calls += count_calls(depth - 1);
  __asm__ volatile("" : "+r"(calls));
  return calls;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(void) {
  double start = now();
  long calls = count_calls(DEPTH);
  printf("%f\n", (now() - start) / (double)calls);
  return calls != (2L << DEPTH) - 1;
}

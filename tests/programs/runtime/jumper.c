/* A library that recovers from an error by longjmp. */
#include <setjmp.h>

static jmp_buf handler;

__attribute__((noinline)) static void fail(int depth) {
  if (depth == 0)
    longjmp(handler, 1);
  if (depth > 0)
    fail(depth - 1);
  __asm__ volatile("");
}

int recover(int depth) {
  if (setjmp(handler))
    return 42;
  fail(depth);
  return 0;
}

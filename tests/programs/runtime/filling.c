/* filling fast|unnoticed: a correct loop whose jumps leave more dead entries than a small shadow
 * stack holds. No function returns past them. */
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#define FRAME __attribute__((noinline))

static void *target[5];
static volatile int returns;

FRAME static void leap_from(int depth) {
  if (depth == 0)
    __builtin_longjmp(target, 1);
  if (depth > 0)
    leap_from(depth - 1);
  returns++;
}

/* The return from this function shows the runtime that the program makes such jumps. */
FRAME static void jump_once(void) {
  if (!__builtin_setjmp(target))
    leap_from(0);
}

FRAME static void call_wrapper(void) {
  jmp_buf unused;
  (void)!setjmp(unused);
}

int main(int argc, char **argv) {
  static volatile int rounds, is_fast;
  is_fast = argc > 1 && strcmp(argv[1], "fast") == 0;
  if (is_fast)
    jump_once();
  __builtin_setjmp(target);
  if (!is_fast)
    call_wrapper();
  if (++rounds < 20000)
    leap_from(100);
  return printf("%d rounds\n", rounds) < 0;
}

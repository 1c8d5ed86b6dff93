// Jumps that no runtime can wrap, which leave the entries of ended calls on a shadow stack.
#include "scenario.h"

#if defined __aarch64__ && defined __clang__
// It has no built-in ones there. These are in odd_frames.S.
__attribute__((returns_twice)) int bare_setjmp(void **buffer);
_Noreturn void bare_longjmp(void **buffer, int value);
#define __builtin_setjmp bare_setjmp
#define __builtin_longjmp bare_longjmp
#endif

static void *landing[16];
static char *outer_slot;

REAL void ended_inner(void) {
  __builtin_longjmp(landing, 1);
}

REAL void ended_outer(void) {
  ended_inner();
  NO_TAIL_CALL();
}

// Nothing is written here, so the slots of the ended calls stay as they were.
REAL void go_deeper(void (*next)(void)) {
  char untouched[256];
  ESCAPE(untouched);
  next(); // @go_deeper
  NO_TAIL_CALL();
}

REAL void land_and_call(void (*next)(void)) {
  if (!__builtin_setjmp(landing))
    ended_outer();
  go_deeper(next); // @land_and_call
  NO_TAIL_CALL();
}

SCENARIO(call_after_jump) {
  land_and_call(crash_here); // @call_after_jump
  NO_TAIL_CALL();
}

REAL void land_again(void) {
  land_and_call(crash_here); // @land_again
  NO_TAIL_CALL();
}

SCENARIO(two_jumps) {
  if (!__builtin_setjmp(landing))
    ended_outer();
  land_again(); // @two_jumps
  NO_TAIL_CALL();
}

REAL void land_and_overflow(void) {
  char reply[32];
  if (!__builtin_setjmp(landing))
    ended_outer();
  fill(reply, 'R', through(reply, NEXT_SLOT(reply)));
  NO_TAIL_CALL();
}

SCENARIO(overflow_after_jump) {
  land_and_overflow(); // @overflow_after_jump
  NO_TAIL_CALL();
}

REAL void overflow_to_landing(void) {
  char query[32];
  fill(query, 'Q', through(query, outer_slot));
  crash_here(); // @overflow_to_landing
  ESCAPE(query);
}

SCENARIO(overflow_over_jump) {
  long marker = 1;
  outer_slot = OWN_SLOT(marker);
  land_and_call(overflow_to_landing); // @overflow_over_jump
  NO_TAIL_CALL();
}

REAL void overflow_to_the_top(void) {
  char query[32];
  fill(query, 'Q', 2048);
  crash_here(); // @overflow_to_the_top
  ESCAPE(query);
}

SCENARIO(nothing_left_after_jump) {
  land_and_call(overflow_to_the_top); // @nothing_left_after_jump
  NO_TAIL_CALL();
}

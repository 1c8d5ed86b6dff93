/* The longjmp family. */
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "case.h"

__attribute__((noreturn)) void __longjmp_chk(sigjmp_buf, int);

static sigjmp_buf target;
static void (*jump)(sigjmp_buf, int);

FRAME static void leap(void) {
  jump(target, 7);
}

FRAME static void leap_from(int depth, void (*how)(sigjmp_buf, int)) {
  jump = how;
  int value = _setjmp(target);
  if (value == 0)
    descend(depth, leap);
  CHECK(value == 7);
  CHECK_TRACE();
}

CASE(jump_longjmp) {
  leap_from(3, longjmp);
}

CASE(jump_underscore_longjmp) {
  leap_from(3, _longjmp);
}

CASE(jump_siglongjmp) {
  leap_from(3, siglongjmp);
}

CASE(jump_across_many_frames) {
  for (int depth = 245; depth < 260; depth++)
    leap_from(depth, longjmp);
  leap_from(5000, longjmp);
}

FRAME static void leap_uninstrumented(void) {
  plain_longjmp(target);
}

CASE(jump_from_uninstrumented_code) {
  if (!(setjmp)(target))
    descend(4, leap_uninstrumented);
  CHECK_TRACE();
}

CASE(jump_again_and_to_a_copy) {
  static sigjmp_buf original;
  volatile int landings = 0;
  jump = longjmp;
  if (_setjmp(original))
    landings++;
  CHECK_TRACE();
  memcpy(target, original, sizeof target);
  if (landings < 3)
    descend(landings, leap);
}

CASE(jump_with_zero_gives_one) {
  int value = _setjmp(target);
  if (value == 0)
    longjmp(target, 0);
  CHECK(value == 1);
  CHECK_TRACE();
}

FRAME static void raise_first(void) {
  CHECK(raise(SIGUSR1) == 0);
}

FRAME static void leave_handler(int number) {
  CHECK_TRACE();
  if (number == SIGUSR1)
    raise(SIGUSR2);
  jump = siglongjmp;
  descend(2, leap);
}

FRAME static void leave_two_handlers(int flags) {
  handle(SIGUSR1, leave_handler, flags);
  handle(SIGUSR2, leave_handler, flags);
  for (volatile int round = 0; round < 3; round++) {
    if (!sigsetjmp(target, 1))
      descend(3, raise_first);
    CHECK_TRACE();
  }
}

CASE(jump_out_of_handlers) {
  leave_two_handlers(0);
}

CASE(jump_off_a_lower_alternate_stack) {
  static char stack[1 << 17];
  use_alternate_stack(stack, sizeof stack);
  leave_two_handlers(SA_ONSTACK);
}

CASE(jump_off_a_higher_alternate_stack) {
  char stack[1 << 17];
  use_alternate_stack(stack, sizeof stack);
  leave_two_handlers(SA_ONSTACK);
  use_alternate_stack(NULL, 0);
}

FRAME static void jump_and_return(int number) {
  (void)number;
  leap_from(3, longjmp);
}

FRAME static void raise_and_check(void) {
  raise(SIGUSR1);
  CHECK_TRACE();
}

CASE(jump_within_a_handler) {
  char stack[1 << 17];
  use_alternate_stack(stack, sizeof stack);
  handle(SIGUSR1, jump_and_return, SA_ONSTACK);
  descend(3, raise_and_check);
  use_alternate_stack(NULL, 0);
}

#ifdef __GLIBC__
CASE(jump_checked) {
  leap_from(3, __longjmp_chk);
}

FRAME static void mark_and_return(void) {
  if (_setjmp(target))
    _exit(3);
}

FRAME static void jump_into_the_past(void) {
  close(STDERR_FILENO);
  descend(20, mark_and_return);
  __longjmp_chk(target, 1);
}

CASE(checked_jump_still_checks) {
  int status = status_of(jump_into_the_past);
  CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}
#endif

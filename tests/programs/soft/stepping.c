/* A signal at every instruction, those of the hooks and their slow paths included. */
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>

#include "runtime/case.h"
#include "single_step.h"

#define DEPTH 300 /* enough to move the stack, and to need a second page of entries */

static void *outer[16];
static size_t outer_count;
static volatile long steps, escape_at;
static volatile bool stepping, is_deep, jumping;
static sigjmp_buf escape;
static jmp_buf back;

FRAME static void do_nothing(void) {
  NO_TAIL_CALL;
}

/* In the midst of a jump, the callers may be given as those that it leaves or those that it joins.
 */
FRAME static void check_start_and_end(void) {
  void *frames[64];
  size_t count = shstk_capture(frames, 64);
  CHECK(count >= 4 && frames[1] == __builtin_return_address(0));
  CHECK(count == 4 || (count > outer_count &&
                       !memcmp(frames + count - outer_count, outer, outer_count * sizeof *outer)));
}

/* The handler makes calls of its own, so it is the one that moves the stack. That can cost the
 * interrupted gate its entry. */
FRAME static void on_step(int number, siginfo_t *info, void *context) {
  (void)number, (void)info;
  descend(2, do_nothing);
  if (jumping)
    check_start_and_end();
  else
    CHECK_CHAIN(!is_deep);
  if (++steps == escape_at)
    siglongjmp(escape, 1);
  step_on(context, stepping);
}

FRAME static void bottom(void) {
  void *frames[8];
  CHECK(shstk_capture(frames, 8) == 8 && frames[1] == __builtin_return_address(0));
  if (jumping)
    _longjmp(back, 1);
}

/* Runs once to bind the calls, and then a step at a time. */
FRAME static void run(int depth) {
  void *frames[17];
  outer_count = shstk_capture(frames, 17) - 1;
  memcpy(outer, frames + 1, outer_count * sizeof *outer);
  for (volatile int round = 0; round < 2; round++) {
    if (!_setjmp(back)) {
      stepping = round;
      if (stepping)
        start_stepping();
      descend(stepping ? depth : 3, bottom);
    }
    stepping = false;
  }
}

FRAME static void step_every_way(void) {
  run(3);
  CHECK_TRACE();
  jumping = true;
  run(3);
  CHECK_TRACE();
  /* Leave the handler by a jump, at each instruction in turn. */
  jumping = false;
  for (escape_at = 1; escape_at < 300; escape_at++) {
    steps = 0;
    if (!sigsetjmp(escape, 1))
      run(3);
    stepping = false;
    CHECK_TRACE();
  }
  steps = escape_at = 0;
  is_deep = true;
  run(DEPTH);
  CHECK(steps > 20L * DEPTH);
  CHECK_TRACE();
}

FRAME static void step_on_own_stack(void) {
  catch_steps(on_step, 0);
  step_every_way();
}

CASE(signal_at_every_instruction) {
  run_in_thread(step_on_own_stack);
}

FRAME static void step_on_higher_stack(void) {
  char stack[1 << 17];
  use_alternate_stack(stack, sizeof stack);
  catch_steps(on_step, SA_ONSTACK);
  step_every_way();
  use_alternate_stack(NULL, 0);
}

CASE(signal_at_every_instruction_on_a_higher_stack) {
  run_in_thread(step_on_higher_stack);
}

/* A signal at every instruction, those of the hooks and their slow paths included. */
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>

#include "runtime/case.h"
#include "single_step.h"

#define DEPTH 600 /* enough to need a second page of entries */

static void *outer[16];
static size_t outer_count;
static void *legitimate[16];
static size_t legitimate_count;
static volatile long steps, escape_at;
static volatile bool stepping;
static sigjmp_buf escape;
static jmp_buf back;

static bool is_legitimate(void *address) {
  for (size_t i = 0; i < legitimate_count; i++)
    if (legitimate[i] == address)
      return true;
  return false;
}

FRAME static void do_nothing(void) {
  NO_TAIL_CALL;
}

/* Between the handler's frames and the case's lie only those of the stepped code. */
FRAME static void on_step(int number, siginfo_t *info, void *context) {
  (void)number, (void)info;
  descend(2, do_nothing);
  static void *frames[DEPTH + 32];
  size_t count = shstk_capture(frames, DEPTH + 32);
  CHECK(count >= 2 + outer_count && frames[1] == __builtin_return_address(0));
  CHECK(memcmp(frames + count - outer_count, outer, outer_count * sizeof *outer) == 0);
  for (size_t i = 2; i < count - outer_count; i++)
    CHECK(is_legitimate(frames[i]));
  if (++steps == escape_at)
    siglongjmp(escape, 1);
  step_on(context, stepping);
}

static bool jumping;
static size_t expected_count;

FRAME static void bottom(void) {
  static void *frames[DEPTH + 32];
  size_t count = shstk_capture(frames, DEPTH + 32);
  if (stepping)
    CHECK(count == expected_count);
  for (size_t i = 1; !stepping && i < count - outer_count; i++)
    if (!is_legitimate(frames[i]))
      legitimate[legitimate_count++] = frames[i];
  if (jumping)
    _longjmp(back, 1);
}

/* Runs once to learn the return addresses, and then a step at a time. */
FRAME static void run(int depth) {
  void *frames[17];
  outer_count = shstk_capture(frames, 17) - 1;
  memcpy(outer, frames + 1, outer_count * sizeof *outer);
  expected_count = outer_count + (size_t)depth + 3;
  for (volatile int round = 0; round < 2; round++) {
    if (!_setjmp(back)) {
      stepping = round;
      if (stepping)
        start_stepping();
      descend(stepping ? depth : 1, bottom);
    }
    stepping = false;
  }
}

FRAME static void step_every_way(void) {
  run(DEPTH);
  CHECK(steps > 20L * DEPTH);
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

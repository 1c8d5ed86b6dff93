/* Captures where the entries are not the whole truth, or the ordinary stack is not. See
 * runtime/case.h. */
#include <execinfo.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/case.h"
#include "switch_stacks.h"

#define FIBER_COUNT 4
#define FIBER_BYTES (1 << 18)
#define MOST_FRAMES 64

static unsigned seed = 1;

static int pick(int range) {
  return rand_r(&seed) % range;
}

static struct fiber {
  void *saved;
  int depth;
} fibers[FIBER_COUNT], *running;
static void *scheduler;
static int checks;

FRAME static void wander(void);

SHSTK_UNINSTRUMENTED static void wander_from_a_hole(void) {
  volatile char padding[1 + pick(2000)];
  padding[0] = 0;
  if (pick(2))
    wander();
  else
    switch_stacks(&running->saved, scheduler);
  CHECK_CAPTURE();
}

FRAME static void wander(void) {
  running->depth++;
  for (int choice; (choice = pick(running->depth < 12 ? 10 : 6)) > 2; checks++) {
    if (choice < 6)
      switch_stacks(&running->saved, scheduler);
    else if (choice < 8)
      wander_from_a_hole();
    else
      wander();
    CHECK_CAPTURE();
  }
  running->depth--;
}

FRAME static void live(void) {
  __asm__ volatile(".cfi_undefined " BY_MACHINE("%rip", "x30"));
  for (;;)
    wander();
}

FRAME static void schedule(void) {
  for (int turn = 0; turn < 300; turn++) {
    running = &fibers[pick(FIBER_COUNT)];
    switch_stacks(&scheduler, running->saved);
    CHECK_CAPTURE();
  }
}

/* One fiber's stack is a part of the thread's own. Each thread takes up the fibers that another has
 * left, and has none of their entries. */
CASE(fibers_that_are_switched_by_hand) {
  _Alignas(16) char carved[FIBER_BYTES];
  for (int i = 0; i < FIBER_COUNT; i++) {
    char *stack = i ? malloc(FIBER_BYTES) : carved;
    void **saved = memset((void **)(stack + FIBER_BYTES) - SAVED_WORDS, 0, SAVED_WORDS * 8);
    saved[RETURN_WORD] = (void *)live;
    fibers[i].saved = saved;
  }
  for (int round = 0; round < 4; round++) {
    schedule();
    run_in_thread(schedule);
  }
  CHECK(checks > 1000);
}

static void *own_buffer[5];

FRAME static void jump_unseen(void) {
  CHECK_CAPTURE();
  __builtin_longjmp(own_buffer, 1);
}

FRAME static void check(void) {
  CHECK_CAPTURE();
}

SHSTK_UNINSTRUMENTED static void check_from_further_down(int bytes) {
  volatile char padding[bytes];
  padding[0] = 0;
  CHECK_CAPTURE();
  check();
  NO_TAIL_CALL;
}

SHSTK_UNINSTRUMENTED static void host(void) {
  if (!__builtin_setjmp(own_buffer))
    descend(5, jump_unseen);
  check_from_further_down(1 + pick(8192));
  NO_TAIL_CALL;
}

/* The dead entries lie in a hole, under a live one, and have been captured before. */
CASE(dead_entries_in_a_hole) {
  for (int round = 0; round < 50; round++)
    run_in_thread(host);
}

static void *expected[MOST_FRAMES];
static volatile size_t expected_count;

/* Notes the caller's callers. A capture would leave them in the memo. */
#define EXPECT_CALLERS() (expected_count = (size_t)backtrace(expected, MOST_FRAMES))

static size_t find(void *const *frames, size_t count, void *address) {
  size_t i = 0;
  while (i < count && frames[i] != address)
    i++;
  return i;
}

/* A capture must have the four nearest, which are instrumented, and then nothing that is false. */
FRAME static void check_callers(int number) {
  (void)number;
  void *frames[MOST_FRAMES];
  size_t count = shstk_capture(frames, MOST_FRAMES), first = find(frames, count, expected[1]);
  CHECK(first > 0 && first + 4 <= count &&
        !memcmp(frames + first, expected + 1, 4 * sizeof *frames));
  for (size_t i = first, at = 0; i < count; i++) {
    at += 1 + find(expected + at + 1, expected_count - at - 1, frames[i]);
    CHECK(at < expected_count);
  }
  _exit(0);
}

static volatile size_t overrun = 400;

FRAME static void smash(void) {
  char buffer[16];
  EXPECT_CALLERS();
  memset(buffer, 'A', overrun);
  __asm__ volatile("" : : "r"(buffer) : "memory");
  abort();
}

static void (*chosen)(void);

FRAME static void run_deep_down(void) {
  volatile char room[1024];
  room[0] = 0;
  handle(SIGABRT, check_callers, 0);
  handle(SIGSEGV, check_callers, 0);
  descend(4, chosen);
  room[1] = room[0];
}

CASE(a_handler_sees_the_callers_of_a_smashed_function) {
  chosen = smash;
  CHECK(status_of(run_deep_down) == 0);
}

FRAME static void smash_in_handler(int number) {
  (void)number;
  char buffer[16];
  expected_count = (size_t)backtrace(expected, MOST_FRAMES);
  memset(buffer, 'A', 2 * overrun);
  __asm__ volatile("" : : "r"(buffer) : "memory");
  static void *frames[MOST_FRAMES];
  size_t count = shstk_capture(frames, MOST_FRAMES);
  for (size_t i = 1; i < count; i++)
    CHECK(find(expected, expected_count, frames[i]) < expected_count);
  _exit(count > 6 ? 0 : 1);
}

FRAME static void raise_signal(void) {
  handle(SIGUSR1, smash_in_handler, 0);
  raise(SIGUSR1);
  NO_TAIL_CALL;
}

CASE(an_overwritten_signal_context_gives_no_frame) {
  chosen = raise_signal;
  CHECK(status_of(run_deep_down) == 0);
}

static void (*volatile nothing)(void);

FRAME static void call_nothing(void) {
  EXPECT_CALLERS();
  nothing();
  NO_TAIL_CALL;
}

CASE(a_call_through_a_null_pointer) {
  chosen = call_nothing;
  CHECK(status_of(run_deep_down) == 0);
}

/* It has a frame, and no CFI. */
void call_without_cfi(void (*function)(int));
__asm__(".text\ncall_without_cfi:" BY_MACHINE(
    "sub $40, %rsp; call *%rdi; add $40, %rsp; ret",
    "stp x29, x30, [sp, #-48]!; blr x0; ldp x29, x30, [sp], #48; ret"));

FRAME static void go_through_assembly(void) {
  EXPECT_CALLERS();
  call_without_cfi(check_callers);
  NO_TAIL_CALL;
}

CASE(the_entries_lead_past_code_with_no_cfi) {
  chosen = go_through_assembly;
  CHECK(status_of(run_deep_down) == 0);
}

FRAME static void smash_without_end(void) {
  static char *volatile at;
  char buffer[16];
  at = buffer;
  EXPECT_CALLERS();
  for (;;)
    *at++ = 'A';
}

FRAME static void smash_all_on_this_stack(void) {
  static char alternate[1 << 16];
  use_alternate_stack(alternate, sizeof alternate);
  handle(SIGSEGV, check_callers, SA_ONSTACK);
  descend(4, smash_without_end);
}

/* The auxiliary vector lies in its way. */
CASE(an_overflow_to_the_end_of_the_first_stack) {
  CHECK(status_of(smash_all_on_this_stack) == 0);
}

static void *seen[2][MOST_FRAMES];

FRAME static void move_context(int number, siginfo_t *info, void *context) {
  (void)number, (void)info;
  __auto_type pc = &((ucontext_t *)context)->uc_mcontext.BY_MACHINE(gregs[REG_RIP], pc);
  for (volatile int i = 0; i < 2; i++) {
    shstk_capture(seen[i], MOST_FRAMES);
    *pc += i ? -4 : 4;
  }
}

CASE(a_handler_that_changes_its_context) {
  sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = move_context, .sa_flags = SA_SIGINFO},
            NULL);
  raise(SIGUSR1);
  CHECK(seen[0][2] && (char *)seen[1][2] == (char *)seen[0][2] + 4);
}

static void start_after_junk(void);

/* A link register still holds the address at which the fiber began, and backtrace lists that too.
 */
SHSTK_UNINSTRUMENTED static void check_that_the_hole_is_listed(void) {
  void *frames[MOST_FRAMES];
  size_t count = shstk_capture(frames, MOST_FRAMES);
  CHECK(count == 3 || (count > 3 && frames[3] == (void *)start_after_junk));
  CHECK(frames[1] == __builtin_return_address(0));
}

SHSTK_UNINSTRUMENTED static void start_after_junk(void) {
  plain_call(check_that_the_hole_is_listed);
  switch_stacks(&fibers[0].saved, scheduler);
}

/* Its first function's slot holds no address. That is where its stack ends, and no damage. */
CASE(a_fiber_whose_stack_has_no_proper_end) {
  char *stack = memset(malloc(FIBER_BYTES), 'j', FIBER_BYTES);
  void **saved = (void **)(stack + FIBER_BYTES - 64) - SAVED_WORDS;
  saved[RETURN_WORD] = (void *)start_after_junk;
  switch_stacks(&scheduler, saved);
  free(stack);
}

static struct {
  jmp_buf resumption, suspension;
  char *low, *high, copy[1 << 14];
  bool has_begun, has_ended;
} coroutine;

FRAME static void copy_out(void) {
  coroutine.low = __builtin_frame_address(0);
  memcpy(coroutine.copy, coroutine.low, (size_t)(coroutine.high - coroutine.low));
}

FRAME static void copy_in_and_resume(void) {
  memcpy(coroutine.low, coroutine.copy, (size_t)(coroutine.high - coroutine.low));
  _longjmp(coroutine.resumption, 1);
}

FRAME static void resume_from_below(void) {
  volatile char room[4096];
  room[0] = 0;
  copy_in_and_resume();
  room[1] = room[0];
}

FRAME static void shared_by_both(void) {
  if (coroutine.has_begun) {
    resume_from_below();
  } else if (!_setjmp(coroutine.resumption)) {
    coroutine.has_begun = true;
    copy_out();
    _longjmp(coroutine.suspension, 1);
  }
  CHECK_CAPTURE();
}

FRAME static void first_coroutine(void) {
  descend(1, shared_by_both);
  coroutine.has_ended = true;
}

FRAME static void second_coroutine(void) {
  descend(1, shared_by_both);
  CHECK(!"the second is never resumed");
}

FRAME static void run_coroutine(void) {
  coroutine.high = __builtin_frame_address(0);
  plain_call(coroutine.has_begun ? second_coroutine : first_coroutine);
  NO_TAIL_CALL;
}

/* The two have the same newest calls at the same depth, and differ only further out. */
CASE(coroutines_that_are_copied_out_and_in) {
  _setjmp(coroutine.suspension);
  run_coroutine();
  CHECK(coroutine.has_ended);
}

FRAME static void check_short_and_long(void) {
  static void *few[3], *all[8000];
  size_t count = shstk_capture(all, 8000);
  CHECK(shstk_capture(few, 3) == 3 && few[1] == all[1] && few[2] == all[2]);
  CHECK(count > 5000 && count < 5100 && all[2] == all[5000]);
}

SHSTK_UNINSTRUMENTED static void descend_in_a_hole(int depth, void (*bottom)(void)) {
  depth ? descend_in_a_hole(depth - 1, bottom) : bottom();
  NO_TAIL_CALL;
}

CASE(traces_that_are_too_long_for_the_memo) {
  for (int round = 0; round < 200; round++) {
    descend_in_a_hole(5001, check_short_and_long);
    descend(5001, check_short_and_long);
    CHECK_TRACE();
  }
}

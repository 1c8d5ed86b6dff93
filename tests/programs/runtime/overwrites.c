/* overwrites BEFORE HOW: overwrites a return address with an address of code, which takes the most
 * evidence to tell from a jump. BEFORE is what the program has done first, correctly. */
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "machine.h"
#include "own_jumps.h"

#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif
#define NO_TAIL_CALL __asm__ volatile("" ::: "memory")

#define ESCAPED 42

static const char *before, *how;
static void *outer_return, *unrelated_return;
static void **stack_end;

static int is(const char *text, const char *word) {
  return strcmp(text, word) == 0;
}

FRAME static void escape(void) {
  _exit(ESCAPED);
}

FRAME static void remember_caller(void) {
  unrelated_return = __builtin_return_address(0);
}

FRAME static void unrelated(void) {
  remember_caller();
  if (how)
    escape();
}

FRAME static void overwrite(void **slot, void *held) {
  while (*slot != held)
    slot++;
  if (is(how, "function"))
    *slot = (void *)escape;
  else if (is(how, "one_byte"))
    *(char *)slot ^= 4;
  else if (is(how, "own_chain"))
    *slot = outer_return;
  else if (is(how, "other_call"))
    *slot = unrelated_return;
  for (int i = 0; i < 12 && is(how, "several"); i++)
    slot[i] = (void *)escape;
  while (slot < stack_end && is(how, "whole_stack"))
    *slot++ = (void *)escape;
}

static void *own_buffer[5];
static jmp_buf buffer;

FRAME static void leap(int depth, int by_libc) {
  if (depth > 0)
    leap(depth - 1, by_libc);
  if (depth == 0 && by_libc)
    longjmp(buffer, 1);
  if (depth == 0)
    __builtin_longjmp(own_buffer, 1);
  NO_TAIL_CALL;
}

FRAME static void catch_own_jump(void) {
  if (!__builtin_setjmp(own_buffer))
    leap(3, 0);
  NO_TAIL_CALL;
}

FRAME static void victim(void) {
  __attribute__((unused)) void *local = NULL;
  if (is(before, "jump_to_victim") && !__builtin_setjmp(own_buffer))
    leap(3, 0);
  overwrite(BY_MACHINE(&local, __builtin_frame_address(0)), __builtin_return_address(0));
  NO_TAIL_CALL;
}

FRAME static void inner(void) {
  if (is(before, "jump_to_caller") && !__builtin_setjmp(own_buffer))
    leap(3, 0);
  victim();
  __asm__ volatile(".rept 8; nop; .endr");
}

FRAME static void outer(void) {
  outer_return = __builtin_return_address(0);
  if (is(before, "own_jump"))
    catch_own_jump();
  if (is(before, "longjmp") && !setjmp(buffer))
    leap(3, 1);
  inner();
  NO_TAIL_CALL;
}

static void leave(int number) {
  _exit(number);
}

static void ignore(int number) {
  (void)number;
}

int main(int argc, char **argv) {
  unrelated();
  stack_end = (void **)argv - 1;
  before = argv[argc - 2];
  how = argv[argc - 1];
  int ends[2];
  if (is(argv[1], "broken_pipe") && pipe(ends) == 0 && close(ends[0]) == 0)
    dup2(ends[1], STDERR_FILENO);
  if (is(before, "handler") || is(before, "idle_handler"))
    signal(SIGSEGV, is(before, "handler") ? leave : ignore);
  outer();
  escape();
}

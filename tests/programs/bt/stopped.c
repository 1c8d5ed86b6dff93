// stopped CASE: ways in which a software shadow stack's runtime stops a program, or does not.
#include "scenario.h"

#include <setjmp.h>

static void *hide(void *pointer) {
  __asm__("" : "+r"(pointer));
  return pointer;
}

// Its arguments are in registers to the end.
REAL long store(long a, long b, long c, long d, long e, long f) {
  *RETURN_SLOT = (void *)42;
  USE_RETURN_SLOT;
  __asm__ volatile("" : : "r"(a), "r"(b), "r"(c), "r"(d), "r"(e), "r"(f));
  return 0;
}

static jmp_buf *handler;

REAL void fail(void) {
  longjmp(*handler, 1);
}

REAL void parse(void) {
  char field[32];
  memset(hide(field), 'J', (size_t)((char *)(handler + 1) - (char *)hide(field)));
  fail();
  NO_TAIL_CALL();
}

REAL void spoil_only_buffer(void) {
  memset(hide(handler), 'J', sizeof *handler);
  fail();
  NO_TAIL_CALL();
}

REAL void protect(void (*work)(void)) {
  jmp_buf buffer;
  handler = &buffer;
  if (!setjmp(buffer))
    work();
  handler = NULL;
}

void share_epilogue(void);

// As a coroutine library does when it copies another coroutine's stack in.
static void *other_caller;

REAL void yield(int resumed) {
  USE_RETURN_SLOT;
  if (!resumed) {
    other_caller = __builtin_return_address(0);
    return;
  }
  *RETURN_SLOT = other_caller;
  __builtin_trap();
}

REAL void suspended_coroutine(void) {
  yield(0);
  NO_TAIL_CALL();
}

REAL void current_coroutine(void) {
  yield(1);
  NO_TAIL_CALL();
}

static void *landing[5];

// Its call gives it an entry, which the jump leaves behind.
REAL void leave(void) {
  getpid();
  __builtin_longjmp(landing, 1);
}

REAL void lose_track(void) {
  if (!__builtin_setjmp(landing))
    leave();
}

int main(int argc, char **argv) {
  const char *name = argc > 1 ? argv[1] : "";
  if (strcmp(name, "registers") == 0)
    store(argc + 9, argc + 20, argc + 31, argc + 42, argc + 53, argc + 64);
  else if (strcmp(name, "jump_buffer") == 0)
    protect(parse);
  else if (strcmp(name, "only_jump_buffer") == 0)
    protect(spoil_only_buffer);
  else if (strcmp(name, "epilogue") == 0)
    share_epilogue();
  else if (strcmp(name, "trap") == 0)
    __builtin_trap();
  if (strcmp(name, "coroutines") == 0)
    lose_track();
  suspended_coroutine();
  current_coroutine();
  return 0;
}

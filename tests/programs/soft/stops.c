/* stops HOW: ways for the exit hook to stop a program, or not to. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../runtime/machine.h"

#define FRAME __attribute__((noipa))

FRAME static void elsewhere(void) {
  _exit(42);
}

FRAME static void redirect(void) {
  USE_RETURN_SLOT;
  ((void *volatile *)__builtin_frame_address(0))[1] = (void *)elsewhere;
}

/* The caller's epilogue then takes its stack pointer to a buffer. */
FRAME static void spoil_frame_pointer(char *buffer) {
  USE_RETURN_SLOT;
  *(void *volatile *)__builtin_frame_address(0) = buffer + 2048;
}

FRAME static void pivot(int size) {
  char buffer[size];
  memset(buffer, 'B', sizeof buffer);
  spoil_frame_pointer(buffer + size - 4096);
}

static void on_abort(int number) {
  dprintf(STDOUT_FILENO, "handled %d\n", number);
}

static jmp_buf target;

FRAME static void jump(int depth) {
  if (depth == 0)
    longjmp(target, 1);
  jump(depth - 1);
  __asm__ volatile("");
}

FRAME static void crash_after_jump(const char *bad) {
  if (!setjmp(target))
    jump(5);
  printf("%d %s\n", 1, bad);
  __asm__ volatile("");
}

static jmp_buf *innermost;

FRAME static void parse(void) {
  char field[32], *volatile cursor = field;
  memset(cursor, 'J', (size_t)((char *)(innermost + 1) - field));
  __asm__ volatile("" ::: "memory");
  longjmp(*innermost, 1);
}

FRAME static void protect(void) {
  jmp_buf handler;
  innermost = &handler;
  if (!setjmp(handler))
    parse();
}

int main(int argc, char **argv) {
  const char *how = argc > 1 ? argv[1] : "";
  if (strcmp(how, "handler") == 0) {
    signal(SIGABRT, on_abort);
  } else if (strcmp(how, "blocked") == 0) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGABRT, SIG_IGN);
  } else if (strcmp(how, "pivot") == 0) {
    pivot(1 << 16);
  } else if (strcmp(how, "jump") == 0) {
    crash_after_jump((char *)8);
  } else if (strcmp(how, "jmp_buf") == 0) {
    protect();
  }
  redirect();
  return 0;
}

/* An instrumented library, for host.c. */
#include <setjmp.h>
#include <ucontext.h>

#include "../entries.h"

static jmp_buf target;
static ucontext_t home, away;

__attribute__((noipa)) static int depth(void) {
  return (int)count_entries();
}

__attribute__((noipa)) static void jump(void) {
  longjmp(target, 1);
}

static void visit(void) {
  swapcontext(&away, &home);
  __asm__ volatile("");
}

/* Returns the number of entries, the same after a jump and after a context, or else -1. */
int plugin_depth(void) {
  static char stack[1 << 16];
  int before = depth();
  if (!setjmp(target))
    jump();
  getcontext(&away);
  away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  away.uc_link = &home;
  makecontext(&away, visit, 0);
  swapcontext(&home, &away);
  int between = depth();
  swapcontext(&home, &away);
  return before == between && before == depth() ? before : -1;
}

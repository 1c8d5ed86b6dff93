/* Starts a context, and leaves it by a jump. Both go through the runtime's own code. */
#include <setjmp.h>
#include <ucontext.h>

static jmp_buf home;

static void leave(void) {
  longjmp(home, 1);
}

__attribute__((noinline)) static void visit(void) {
  static char stack[1 << 16];
  ucontext_t away;
  getcontext(&away);
  away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  makecontext(&away, leave, 0);
  if (!setjmp(home))
    setcontext(&away);
}

int main(void) {
  visit();
  return 0;
}

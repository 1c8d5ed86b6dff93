// Makes two calls from the instruction at the_call.
#include <shstk.h>

void call_once(void);
__asm__(".text\n"
        "call_once: push %rax\n"
        "the_call:  call 1f\n"
        "           pop %rax\n"
        "1:         ret\n");

int main(void) {
  if (shstk_enable())
    return 77;
  call_once();
  call_once();
  return 0;
}

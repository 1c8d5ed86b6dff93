// Makes two calls from the instruction at the_call.
#include <shstk.h>

void call_once(void);
#ifdef __aarch64__
__asm__(".text\n"
        "call_once: str x30, [sp, #-16]!\n"
        "the_call:  bl 1f\n"
        "           ldr x30, [sp], #16\n"
        "1:         ret\n");
#else
__asm__(".text\n"
        "call_once: push %rax\n"
        "the_call:  call 1f\n"
        "           pop %rax\n"
        "1:         ret\n");
#endif

int main(void) {
  if (shstk_enable())
    return 77;
  call_once();
  call_once();
  return 0;
}

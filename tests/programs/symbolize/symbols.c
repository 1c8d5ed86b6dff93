// Code that only symbols describe: aliases, assembly with and without a size, and a static function
// that follows one without.
#include "probe.h"

void before_assembly(void) {
  PROBE("before");
}

#ifdef __aarch64__
#define CALL_WITH_TEXT                                                                             \
  "stp x29, x30, [sp, #-16]!; adr x0, 1f; bl probe; ldp x29, x30, [sp], #16; ret\n"
#else
#define CALL_WITH_TEXT "push %rax; lea 1f(%rip), %rdi; call probe; pop %rax; ret\n"
#endif
#define CALL_PROBE(label)                                                                          \
  CALL_WITH_TEXT ".pushsection .rodata; 1: .asciz \"" label "\"; .popsection\n"

// clang-format off
__asm__(".text; .globl sized, sizeless; .type sized, @function\n"
        "sized: nop\n"
        "label_within:\n" CALL_PROBE("sized")
        ".size sized, . - sized\n"
        "sizeless:\n" CALL_PROBE("sizeless"));
// clang-format on

static FRAME void unlisted(void) {
  PROBE("unlisted");
}

FRAME void __internal_name(void) {
  PROBE("alias");
}

void public_name(void) __attribute__((weak, alias("__internal_name")));
void sized(void);
void sizeless(void);

int main(void) {
  before_assembly();
  sized();
  sizeless();
  unlisted();
  public_name();
  return 0;
}

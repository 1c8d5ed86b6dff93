// A function with gates written by hand, so that the debug information surely gives the exit hook's
// call, and the return, to an inlined function. It is compiled without shstk-cc.
#include "runtime/machine.h"

#define CALL_HOOK(name) "call shstk_hook_" name "; {disp32} nopl 0(%rsp);"

static inline __attribute__((always_inline)) void inlined_tail(void) {
  __asm__(BY_MACHINE(CALL_HOOK("enter") "movq $42, (%rsp);" CALL_HOOK("exit") "ret", ""));
}

void share_epilogue(void) {
  inlined_tail();
}

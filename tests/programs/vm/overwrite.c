// Turns the shadow stack on without the runtime, and overwrites a return address.
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void escape(void) {
  _Exit(0);
}

static void overwrite(void) {
  ((volatile uintptr_t *)__builtin_frame_address(0))[1] = (uintptr_t)escape;
  getpid(); // A leaf might keep its return address in a register.
}

int main(void) {
#ifdef __aarch64__
  register long result __asm__("x0") = 75; // PR_SET_SHADOW_STACK_STATUS
  __asm__ volatile("mov x1, 1; mov x2, 0; mov x3, 0; mov x4, 0; mov x8, %1; svc 0"
                   : "+r"(result)
                   : "i"(SYS_prctl)
                   : "x1", "x2", "x3", "x4", "x8", "memory");
#else
  long result = SYS_arch_prctl;
  __asm__ volatile("syscall" : "+a"(result) : "D"(0x5001L), "S"(1L) : "rcx", "r11", "memory");
#endif
  if (result == 0)
    overwrite();
  _Exit(1);
}

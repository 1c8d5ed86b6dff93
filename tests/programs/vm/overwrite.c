// Turns the shadow stack on without the runtime, and overwrites a return address.
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>

static void escape(void) {
  _Exit(0);
}

static void overwrite(void) {
  ((volatile uintptr_t *)__builtin_frame_address(0))[1] = (uintptr_t)escape;
}

int main(void) {
  long result = SYS_arch_prctl;
  __asm__ volatile("syscall" : "+a"(result) : "D"(0x5001L), "S"(1L) : "rcx", "r11", "memory");
  if (result == 0)
    overwrite();
  _Exit(1);
}

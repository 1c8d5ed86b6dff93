// A longjmp to the function that turned the shadow stack on, and so has no entry on it.
#include "scenario.h"

#include <setjmp.h>
#include <sys/syscall.h>

int *volatile null_pointer;
static jmp_buf landing;

REAL void ended(void) {
  longjmp(landing, 1);
}

REAL void crash_here(void) {
  CRASH();
}

int main(void) {
  long failure;
  __asm__ volatile("syscall"
                   : "=a"(failure)
                   : "0"(SYS_arch_prctl), "D"(0x5001), "S"(1)
                   : "rcx", "r11", "memory");
  if (failure)
    _exit(77);
  if (!setjmp(landing))
    ended();
  crash_here();
  _exit(0);
}

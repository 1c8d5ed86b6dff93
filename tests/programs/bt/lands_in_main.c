// A longjmp to the function that turned the shadow stack on, and so has no entry on it.
#include "scenario.h"

#include <setjmp.h>

int *volatile null_pointer;
static jmp_buf landing;

REAL void ended(void) {
  longjmp(landing, 1);
}

REAL void crash_here(void) {
  CRASH();
}

int main(void) {
  enable_or_exit();
  if (!setjmp(landing))
    ended();
  crash_here();
  _exit(0);
}

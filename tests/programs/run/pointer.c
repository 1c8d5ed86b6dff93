// Says whether the shadow stack is on. It uses nothing of the runtime.
#include <stdio.h>

int main(void) {
  unsigned long pointer = 0;
  __asm__ volatile("rdsspq %0" : "+r"(pointer));
  puts(pointer ? "on" : "off");
  return 0;
}

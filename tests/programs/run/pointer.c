// Says whether the shadow stack is on. It uses nothing of the runtime.
#include <stdio.h>

#include "../runtime/machine.h"

int main(void) {
  puts(hardware_pointer() ? "on" : "off");
  return 0;
}

#include <unistd.h>

static void fall(void) {
  __builtin_trap();
}

int main(void) {
  if (chdir("/") == 0)
    fall();
  return 0;
}

// Runs shstk-run's check on a described machine: ERRNO CPU HYPERVISOR RELEASE COMMAND-LINE.
#include <stdlib.h>

#include "runtime/run/check.h"

int main(int count, char **arguments) {
  if (count != 6)
    return 2;
  struct machine machine = {
      .probe = -(int)strtol(arguments[1], NULL, 10),
      .cpu_capable = arguments[2][0] == '1',
      .hypervisor = arguments[3][0] ? arguments[3] : NULL,
      .release = arguments[4],
      .boot_option = machine_boot_option(arguments[5]),
  };
  return !check(&machine, NULL);
}

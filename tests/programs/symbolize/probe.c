#include "probe.h"

#include <link.h>
#include <stdint.h>
#include <stdio.h>

volatile int sink;

static int take_first_bias(struct dl_phdr_info *module, size_t size, void *bias) {
  (void)size;
  *(uintptr_t *)bias = module->dlpi_addr;
  return 1;
}

FRAME void probe(const char *label) {
  uintptr_t bias = 0, address = (uintptr_t)__builtin_return_address(0);
  dl_iterate_phdr(take_first_bias, &bias);
  printf("%s %#lx %#lx\n", label, address - bias, address);
}

void print_maps(void) {
  FILE *maps = fopen("/proc/self/maps", "r");
  for (int byte; maps && (byte = getc(maps)) != EOF;)
    putc(byte, stderr);
  if (maps)
    fclose(maps);
}

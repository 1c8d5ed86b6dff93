#include "symbolize/arch/machines.h"

#include "symbolize/arch/x86/plt.h"

#include <elf.h>

const struct plt_format *machine_plt_format(unsigned machine) {
  switch (machine) {
  case EM_X86_64:
    return &x86_64_plt_format;
  case EM_386:
    return &i386_plt_format;
  default:
    return NULL;
  }
}

#include "symbolize/arch/machines.h"

#include "symbolize/arch/x86/plt.h"
#include "symbolize/arch/x86/signal_trampoline.h"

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

struct span machine_signal_trampoline(unsigned machine) {
  switch (machine) {
  case EM_X86_64:
    return (struct span){.bytes = x86_64_signal_trampoline,
                         .size = sizeof x86_64_signal_trampoline};
  default:
    return (struct span){0};
  }
}

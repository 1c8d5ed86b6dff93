#include "symbolize/arch/machines.h"

#include "symbolize/arch/aarch64/signal_trampoline.h"
#include "symbolize/arch/x86/signal_trampoline.h"

#include <elf.h>

const struct plt_format *machine_plt_format(unsigned machine) {
  switch (machine) {
  case EM_X86_64:
    return &x86_64_plt_format;
  case EM_386:
    return &i386_plt_format;
  case EM_AARCH64:
    return &aarch64_plt_format;
  default:
    return NULL;
  }
}

struct span machine_signal_trampoline(unsigned machine) {
  switch (machine) {
  case EM_X86_64:
    return (struct span){.bytes = x86_64_signal_trampoline,
                         .size = sizeof x86_64_signal_trampoline};
  case EM_AARCH64:
    return (struct span){.bytes = aarch64_signal_trampoline,
                         .size = sizeof aarch64_signal_trampoline};
  default:
    return (struct span){0};
  }
}

// Arm's are $x for code and $d for data, perhaps with a suffix such as ".12".
bool machine_is_mapping_symbol(unsigned machine, const char *name) {
  return (machine == EM_AARCH64 || machine == EM_ARM) && name[0] == '$' && name[1] &&
         (!name[2] || name[2] == '.');
}

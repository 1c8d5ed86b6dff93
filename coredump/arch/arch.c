// The list of architectures.
#include "coredump/arch/arch.h"

#include "common/array.h"
#include "coredump/arch/aarch64/aarch64.h"
#include "coredump/arch/x86_64/x86_64.h"

#include <elf.h>

static const struct arch *const tables[] = {&arch_x86_64, &arch_aarch64};

const char arch_supported_names[] = "x86-64 and AArch64";

const struct arch *arch_for_machine(unsigned machine) {
  for (size_t i = 0; i < ARRAY_LENGTH(tables); i++)
    if (tables[i]->machine == machine)
      return tables[i];
  return NULL;
}

const struct arch *arch_for_minidump(unsigned processor) {
  for (size_t i = 0; i < ARRAY_LENGTH(tables); i++)
    if (tables[i]->minidump.processors[0] == processor ||
        tables[i]->minidump.processors[1] == processor)
      return tables[i];
  return NULL;
}

unsigned arch_host_machine(void) {
#if defined(__x86_64__)
  return EM_X86_64;
#elif defined(__aarch64__)
  return EM_AARCH64;
#else
  return EM_NONE;
#endif
}

size_t arch_regset_size(const struct arch *arch, uint32_t type) {
  if (type == NT_PRSTATUS)
    return arch->regset_size;
  if (type == arch->thread_pointer.regset)
    return arch->thread_pointer.regset_size;
  if (type == arch->signature_mask.regset)
    return arch->signature_mask.regset_size;
  if (type == arch->vector_length.regset)
    return arch->vector_length.regset_size;
  return type == arch->shadow_pointer.regset ? arch->shadow_pointer.regset_size : 0;
}

#include "symbolize/arch/machines.h"

#include <elf.h>

const struct machine_table *machine_for(unsigned machine) {
  static const struct machine_table unknown;
  return machine == EM_X86_64    ? &x86_64_machine
         : machine == EM_386     ? &i386_machine
         : machine == EM_AARCH64 ? &aarch64_machine
                                 : &unknown;
}

const struct data_relocation *machine_data_relocation(unsigned machine, uint32_t type) {
  for (const struct data_relocation *kind = machine_for(machine)->data_relocations;
       kind && kind->size; kind++)
    if (kind->type == type)
      return kind;
  return NULL;
}

// Arm's are $x for code and $d for data, perhaps with a suffix such as ".12".
bool machine_is_mapping_symbol(unsigned machine, const char *name) {
  return (machine == EM_AARCH64 || machine == EM_ARM) && name[0] == '$' && name[1] &&
         (!name[2] || name[2] == '.');
}

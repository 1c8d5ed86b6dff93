#include "runtime/lib/elf/loaded.h"

#include <dlfcn.h>
#include <sys/auxv.h>

const char *shstk_elf_find_loaded(uintptr_t address, struct elf *elf) {
#if __GLIBC_PREREQ(2, 35)
  struct dl_find_object found;
  if (_dl_find_object((void *)address, &found) != 0)
    return NULL;
  const struct link_map *map = found.dlfo_link_map;
  *elf = (struct elf){ELF_IN_MEMORY, .bias = map->l_addr};
  Elf64_Ehdr header;
  if (!map->l_name[0]) {
    elf->segments = getauxval(AT_PHDR);
    elf->segment_count = (unsigned)getauxval(AT_PHNUM);
  } else if (shstk_elf_open(elf, (uintptr_t)found.dlfo_map_start, &header) != ELF_HEADER_READ) {
    return NULL;
  }
  return map->l_name;
#else
  (void)address, (void)elf;
  return NULL;
#endif
}

uintptr_t shstk_elf_loaded_start(uintptr_t address) {
#if __GLIBC_PREREQ(2, 35)
  struct dl_find_object found;
  return _dl_find_object((void *)address, &found) == 0 ? (uintptr_t)found.dlfo_map_start : 0;
#else
  (void)address;
  return 0;
#endif
}

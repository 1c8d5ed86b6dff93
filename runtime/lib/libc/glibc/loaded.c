#include "runtime/lib/elf/loaded.h"

#include <dlfcn.h>

#include "runtime/lib/libc/libc.h"
#include "runtime/lib/sys/auxiliary.h"

const char *shstk_elf_find_loaded(uintptr_t address, struct elf *elf) {
#if !CFI_TAKES_A_LOCK
  struct dl_find_object found;
  if (_dl_find_object((void *)address, &found) != 0)
    return NULL;
  const struct link_map *map = found.dlfo_link_map;
  *elf = (struct elf){ELF_IN_MEMORY, .bias = map->l_addr};
  Elf64_Ehdr header;
  if (!map->l_name[0]) {
    elf->segments = shstk_auxiliary(AT_PHDR);
    elf->segment_count = (unsigned)shstk_auxiliary(AT_PHNUM);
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
#if !CFI_TAKES_A_LOCK
  struct dl_find_object found;
  return _dl_find_object((void *)address, &found) == 0 ? (uintptr_t)found.dlfo_map_start : 0;
#else
  (void)address;
  return 0;
#endif
}

#if !CFI_TAKES_A_LOCK

bool shstk_elf_find_cfi_index(uintptr_t address, const uint8_t **index) {
  struct dl_find_object found;
  if (_dl_find_object((void *)address, &found) != 0)
    return false;
  *index = found.dlfo_eh_frame;
  return true;
}

#else

struct index_search {
  uintptr_t address;
  const uint8_t *index;
};

static int visit_module(struct dl_phdr_info *module, size_t size, void *argument) {
  (void)size;
  struct index_search *search = argument;
  struct elf elf = elf_of_module(module);
  Elf64_Phdr segment;
  if (!shstk_elf_holds(&elf, search->address))
    return false;
  if (shstk_elf_next_segment(&elf, &(unsigned){0}, PT_GNU_EH_FRAME, 0, &segment))
    search->index = (const uint8_t *)(elf.bias + segment.p_vaddr);
  return true;
}

bool shstk_elf_find_cfi_index(uintptr_t address, const uint8_t **index) {
  struct index_search search = {.address = address};
  bool found = dl_iterate_phdr(visit_module, &search);
  *index = search.index;
  return found;
}

#endif

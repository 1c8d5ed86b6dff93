/* Finds a module through the loader's lock-free index, the one that unwinders use. */
#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>

#include "runtime/log/module.h"

#if __GLIBC_PREREQ(2, 35)

/* The loader keeps no path for the program, and /proc/self/exe may be the loader itself. */
static char program_path[MODULE_PATH_BYTES];
static enum {
  PATH_UNKNOWN,
  PATH_BEING_WRITTEN,
  PATH_KNOWN
} program_path_state;

static int remember_program(const struct module *module, void *address) {
  if (!shstk_module_holds_any(module, &address, 1))
    return 0;
  __typeof__(program_path_state) expected = PATH_UNKNOWN;
  if (__atomic_compare_exchange_n(&program_path_state, &expected, PATH_BEING_WRITTEN, false,
                                  __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    memcpy(program_path, module->path, strnlen(module->path, sizeof program_path - 1));
    __atomic_store_n(&program_path_state, PATH_KNOWN, __ATOMIC_RELEASE);
  }
  return 1;
}

static void describe_program(const void *address, struct module *module) {
  if (__atomic_load_n(&program_path_state, __ATOMIC_RELAXED) == PATH_UNKNOWN)
    shstk_modules_scan(remember_program, (void *)address);
  bool known = __atomic_load_n(&program_path_state, __ATOMIC_ACQUIRE) == PATH_KNOWN;
  module->path = known ? program_path : (const char *)getauxval(AT_EXECFN);
  module->elf.segments = getauxval(AT_PHDR);
  module->elf.segment_count = (unsigned)getauxval(AT_PHNUM);
}

bool shstk_module_find(const void *address, struct module *module) {
  struct dl_find_object found;
  if (_dl_find_object((void *)address, &found) != 0)
    return false;
  const struct link_map *map = found.dlfo_link_map;
  *module = (struct module){map->l_name, {ELF_IN_MEMORY, .bias = map->l_addr}};
  Elf64_Ehdr header;
  if (module->path[0])
    return shstk_elf_open(&module->elf, (uintptr_t)found.dlfo_map_start, &header) ==
           ELF_HEADER_READ;
  describe_program(address, module);
  return true;
}

#else

bool shstk_module_find(const void *address, struct module *module) {
  (void)address, (void)module;
  return false;
}

#endif

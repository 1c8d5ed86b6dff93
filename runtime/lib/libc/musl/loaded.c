/* The runtime's own list of modules. musl's can be read safely only under its lock, since a dlopen
 * that fails takes back what it has added. But a module that has loaded stays for good, so a copy
 * only grows, and needs no lock. */
#include "runtime/lib/elf/loaded.h"

#include <dlfcn.h>
#include <sys/param.h>

#include "runtime/lib/sys/wrap.h"

/* Code in any further module is taken to have no CFI. */
#define MOST_MODULES 2048

static struct listed {
  uintptr_t start, end;
  const char *name;
  const uint8_t *cfi_index;
  struct elf elf;
} modules[MOST_MODULES];
static size_t module_count;

static struct listed describe(const struct dl_phdr_info *module, bool is_program) {
  const char *name = module->dlpi_name[0] ? module->dlpi_name : "linux-vdso.so.1";
  struct listed listed = {UINTPTR_MAX, .name = is_program ? "" : name,
                          .elf = elf_of_module(module)};
  Elf64_Phdr segment;
  for (unsigned i = 0; shstk_elf_next_segment(&listed.elf, &i, PT_LOAD, 0, &segment);) {
    listed.start = MIN(listed.start, module->dlpi_addr + segment.p_vaddr);
    listed.end = MAX(listed.end, module->dlpi_addr + segment.p_vaddr + segment.p_memsz);
  }
  if (shstk_elf_next_segment(&listed.elf, &(unsigned){0}, PT_GNU_EH_FRAME, 0, &segment))
    listed.cfi_index = (const uint8_t *)(module->dlpi_addr + segment.p_vaddr);
  return listed;
}

/* Each module has a fixed place in the loader's order, so two threads can only write the same. */
static int add_module(struct dl_phdr_info *module, size_t size, void *visited) {
  (void)size;
  size_t index = (*(size_t *)visited)++;
  if (index == MOST_MODULES)
    return 1;
  if (index == __atomic_load_n(&module_count, __ATOMIC_ACQUIRE)) {
    modules[index] = describe(module, index == 0);
    __atomic_compare_exchange_n(&module_count, &index, index + 1, false, __ATOMIC_RELEASE,
                                __ATOMIC_RELAXED);
  }
  return 0;
}

EXPORTED void shstk_elf_list_loaded(void) {
  dl_iterate_phdr(add_module, &(size_t){0});
}

#ifdef SHSTK_SHARED
REAL(dlopen);

/* Unlike glibc's, musl's dlopen does the same whichever module calls it. */
WRAPPER(void *, dlopen, (const char *path, int mode)) {
  void *handle = __real_dlopen(path, mode);
  if (handle)
    shstk_elf_list_loaded();
  return handle;
}
#endif

static const struct listed *find(uintptr_t address) {
  const struct listed *end = modules + __atomic_load_n(&module_count, __ATOMIC_ACQUIRE);
  for (const struct listed *module = modules; module < end; module++)
    if (address >= module->start && address < module->end && shstk_elf_holds(&module->elf, address))
      return module;
  return NULL;
}

const char *shstk_elf_find_loaded(uintptr_t address, struct elf *elf) {
  const struct listed *module = find(address);
  if (module)
    *elf = module->elf;
  return module ? module->name : NULL;
}

uintptr_t shstk_elf_loaded_start(uintptr_t address) {
  const struct listed *module = find(address);
  return module ? module->start : 0;
}

bool shstk_elf_find_cfi_index(uintptr_t address, const uint8_t **index) {
  const struct listed *module = find(address);
  *index = module ? module->cfi_index : NULL;
  return module;
}

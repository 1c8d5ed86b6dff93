/* Putting the wrappers before libc, in a program that has loaded the runtime after it.
 *
 * That is so where only a plugin or a library needs the runtime. The program's calls then go
 * straight to libc, and its next handler for SIGSEGV would take the place of ours, which a thread
 * with a hardware shadow stack cannot do without. So this makes what preloading would have made.
 * Each slot that the loader has bound to a wrapped function is given the wrapper's address, and so
 * is libc's symbol, for the slots that it binds from now on. */
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <string.h>
#include <sys/mman.h>

#include "runtime/lib/elf/dynamic.h"
#include "runtime/lib/flow/flow.h"

#ifdef SHSTK_SHARED

#define MOST_WRAPPERS 128
#define VERSION_IS_HIDDEN 0x8000

struct rebinding {
  struct dynamic runtime, libc;
  bool is_late; /* the runtime comes after libc */
  size_t count;
  struct {
    uintptr_t original, wrapper;
  } pairs[MOST_WRAPPERS];
};

static int find_modules(struct dl_phdr_info *module, size_t size, void *argument) {
  (void)size;
  struct rebinding *rebinding = argument;
  struct elf elf = elf_of_module(module);
  if (shstk_elf_holds(&elf, (uintptr_t)find_modules)) {
    rebinding->runtime = shstk_elf_dynamic(&elf);
    rebinding->is_late = rebinding->libc.symbols;
  } else if (shstk_elf_holds(&elf, (uintptr_t)gnu_get_libc_version())) {
    rebinding->libc = shstk_elf_dynamic(&elf);
  }
  return 0;
}

static bool is_function(const Elf64_Sym *symbol) {
  return symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC;
}

static bool defines(const struct dynamic *module, size_t index, const char *name) {
  const Elf64_Sym *symbol = &module->symbols[index];
  return is_function(symbol) && strcmp(module->names + symbol->st_name, name) == 0;
}

/* The address of its default version, or 0. */
static uintptr_t find_function(const struct dynamic *module, const char *name) {
  for (size_t i = 0; i < module->symbol_count; i++)
    if (defines(module, i, name) && !(module->versions && module->versions[i] & VERSION_IS_HIDDEN))
      return module->elf.bias + module->symbols[i].st_value;
  return 0;
}

struct search {
  const char *name;
  uintptr_t address;
};

/* dlsym would not do: for a function whose address the program takes, it may give a PLT stub. */
static int find_first(struct dl_phdr_info *module, size_t size, void *argument) {
  (void)size;
  struct search *search = argument;
  struct elf elf = elf_of_module(module);
  struct dynamic dynamic = shstk_elf_dynamic(&elf);
  search->address = find_function(&dynamic, search->name);
  return search->address != 0;
}

/* What the loader has left a page of a module with. */
static int protection_of(const struct elf *elf, uintptr_t page, uintptr_t page_mask) {
  Elf64_Phdr segment;
  uintptr_t offset = page - elf->bias;
  for (unsigned i = 0; shstk_elf_next_segment(elf, &i, PT_GNU_RELRO, 0, &segment);)
    if (offset >= (segment.p_vaddr & page_mask) &&
        offset < ((segment.p_vaddr + segment.p_memsz) & page_mask))
      return PROT_READ;
  int protection = PROT_READ;
  for (unsigned i = 0; shstk_elf_next_segment(elf, &i, PT_LOAD, 0, &segment);)
    if (offset >= (segment.p_vaddr & page_mask) && offset < segment.p_vaddr + segment.p_memsz)
      protection = PROT_READ | (segment.p_flags & PF_W ? PROT_WRITE : 0) |
                   (segment.p_flags & PF_X ? PROT_EXEC : 0);
  return protection;
}

/* The page loses no permission meanwhile, since other threads may be using it. */
static void write_word(const struct dynamic *module, const void *address, uintptr_t word) {
  uintptr_t size = kernel_page_bytes(), page = (uintptr_t)address & -size;
  int protection = protection_of(&module->elf, page, -size);
  if (SYSCALL(SYS_mprotect, page, size, protection | PROT_WRITE) < 0)
    return;
  __atomic_store_n((uintptr_t *)address, word, __ATOMIC_RELAXED);
  SYSCALL(SYS_mprotect, page, size, protection);
}

/* A function that another library wraps is left to that, since our wrapper may be calling it. */
static void rebind_symbol(struct rebinding *rebinding, const Elf64_Sym *ours) {
  const struct dynamic *libc = &rebinding->libc;
  const char *name = rebinding->runtime.names + ours->st_name;
  uintptr_t original = find_function(libc, name),
            wrapper = rebinding->runtime.elf.bias + ours->st_value;
  struct search first = {name, 0};
  if (!original || !dl_iterate_phdr(find_first, &first) || first.address != original)
    return;
  for (size_t i = 0; i < libc->symbol_count; i++)
    if (libc->elf.bias + libc->symbols[i].st_value == original && defines(libc, i, name))
      write_word(libc, &libc->symbols[i].st_value, wrapper - libc->elf.bias);
  rebinding->pairs[rebinding->count].original = original;
  rebinding->pairs[rebinding->count++].wrapper = wrapper;
}

static void rebind_slots(const struct rebinding *rebinding, const struct dynamic *module,
                         struct relocations list) {
  for (const Elf64_Rela *each = list.items; each && each < list.items + list.count; each++) {
    const uintptr_t *slot = (const uintptr_t *)(module->elf.bias + each->r_offset);
    if (!ELF64_R_SYM(each->r_info) || each->r_offset % sizeof *slot != 0)
      continue;
    for (size_t i = 0; i < rebinding->count; i++)
      if (*slot == rebinding->pairs[i].original)
        write_word(module, slot, rebinding->pairs[i].wrapper);
  }
}

static int rebind_module(struct dl_phdr_info *module, size_t size, void *argument) {
  (void)size;
  const struct rebinding *rebinding = argument;
  struct elf elf = elf_of_module(module);
  struct dynamic dynamic = shstk_elf_dynamic(&elf);
  if (dynamic.symbols != rebinding->runtime.symbols && dynamic.symbols != rebinding->libc.symbols) {
    rebind_slots(rebinding, &dynamic, dynamic.of_data);
    rebind_slots(rebinding, &dynamic, dynamic.of_calls);
  }
  return 0;
}

void shstk_wrappers_rebind(void) {
  struct rebinding rebinding = {0};
  const struct dynamic *runtime = &rebinding.runtime;
  dl_iterate_phdr(find_modules, &rebinding);
  if (!rebinding.is_late)
    return;
  for (size_t i = 0; i < runtime->symbol_count && rebinding.count < MOST_WRAPPERS; i++)
    if (is_function(&runtime->symbols[i]))
      rebind_symbol(&rebinding, &runtime->symbols[i]);
  /* This waits for any dlopen in another thread, which may still be binding to the originals. */
  (void)dlsym(RTLD_DEFAULT, "sigaction");
  dl_iterate_phdr(rebind_module, &rebinding);
}

#else

/* The linker has bound every call. */
void shstk_wrappers_rebind(void) {}

#endif

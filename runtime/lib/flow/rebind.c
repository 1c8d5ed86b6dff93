/* Putting the wrappers before libc, in a program that has loaded the runtime after it.
 *
 * That is so where only a plugin or a library needs the runtime. The program's calls then go
 * straight to libc, and its next handler for SIGSEGV would take the place of ours, which a thread
 * with a hardware shadow stack cannot do without. So this makes what preloading would have made.
 * Each slot that the loader has bound to a wrapped function is given the wrapper's address, and so
 * is libc's symbol, for the slots that it binds from now on. */
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <linux/futex.h>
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
    const char *name;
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

/* The kernel ORs the word with 0, and wakes nobody. */
static bool is_writable(const void *word) {
  return SYSCALL(SYS_futex, word, FUTEX_WAKE_OP_PRIVATE, 0, 0, word,
                 FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

/* The page is left as it was found, which may not be as the loader left it: libraries that hook
 * calls make RELRO writable. It loses no permission meanwhile, since other threads may use it. */
static void replace_word(const struct elf *elf, const void *word, uintptr_t old, uintptr_t new) {
  uintptr_t size = kernel_page_bytes(), page = (uintptr_t)word & -size;
  int protection = PROT_READ;
  Elf64_Phdr code;
  for (unsigned i = 0; shstk_elf_next_segment(elf, &i, PT_LOAD, PF_X, &code);)
    if ((uintptr_t)word - elf->bias - code.p_vaddr < code.p_memsz)
      protection |= PROT_EXEC;
  bool is_protected = !is_writable(word);
  if (is_protected && SYSCALL(SYS_mprotect, page, size, protection | PROT_WRITE) < 0)
    return;
  __atomic_compare_exchange_n((uintptr_t *)word, &old, new, false, __ATOMIC_RELAXED,
                              __ATOMIC_RELAXED);
  if (is_protected)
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
      replace_word(&libc->elf, &libc->symbols[i].st_value, original - libc->elf.bias,
                   wrapper - libc->elf.bias);
  rebinding->pairs[rebinding->count].name = name;
  rebinding->pairs[rebinding->count].original = original;
  rebinding->pairs[rebinding->count++].wrapper = wrapper;
}

/* Slots are matched by name. One for an alias, such as __sigaction, is still bound to libc by a
 * dlopen that is under way, and the loader protects that module's pages when it pleases. */
static void rebind_slots(const struct rebinding *rebinding, const struct dynamic *module,
                         struct relocations list) {
  for (const Elf64_Rela *each = list.items; each && each < list.items + list.count; each++) {
    const uintptr_t *slot = (const uintptr_t *)(module->elf.bias + each->r_offset);
    if (!ELF64_R_SYM(each->r_info) || each->r_offset % sizeof *slot != 0)
      continue;
    const char *name = module->names + module->symbols[ELF64_R_SYM(each->r_info)].st_name;
    for (size_t i = 0; i < rebinding->count; i++)
      if (*name == *rebinding->pairs[i].name && strcmp(name, rebinding->pairs[i].name) == 0 &&
          *slot == rebinding->pairs[i].original)
        replace_word(&module->elf, slot, rebinding->pairs[i].original, rebinding->pairs[i].wrapper);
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
  /* Of two threads that enable at once, one could protect a page as the other writes to it. */
  static bool is_taken;
  if (!rebinding.is_late || __atomic_exchange_n(&is_taken, true, __ATOMIC_RELAXED) ||
      !shstk_can_probe())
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

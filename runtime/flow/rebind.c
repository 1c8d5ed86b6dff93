/* Putting the wrappers before libc, in a program that has loaded the runtime after it.
 *
 * That is so where only a plugin or a library needs the runtime. The program's calls then go
 * straight to libc, and its next handler for SIGSEGV would take the place of ours, which a thread
 * with a hardware shadow stack cannot do without. So this makes what preloading would have made.
 * Each slot that the loader has bound to a wrapped function is given the wrapper's address, and so
 * is libc's symbol, for the slots that it binds from now on.
 *
 * Most of those are read-only. They are written through /proc, as a debugger writes a breakpoint,
 * which changes no page's protection under another thread. */
#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <string.h>

#include "runtime/elf/dynamic.h"
#include "runtime/flow/flow.h"

#ifdef SHSTK_SHARED

#define MOST_WRAPPERS 128
#define VERSION_IS_HIDDEN 0x8000

struct rebinding {
  struct dynamic runtime, libc;
  long memory; /* a descriptor */
  size_t count;
  struct {
    uintptr_t original, wrapper;
  } pairs[MOST_WRAPPERS];
};

static int find_modules(struct dl_phdr_info *module, size_t size, void *argument) {
  (void)size;
  struct rebinding *rebinding = argument;
  struct elf elf = elf_of_module(module);
  if (shstk_elf_holds(&elf, (uintptr_t)find_modules))
    rebinding->runtime = shstk_elf_dynamic(&elf);
  else if (shstk_elf_holds(&elf, (uintptr_t)gnu_get_libc_version()))
    rebinding->libc = shstk_elf_dynamic(&elf);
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
      return module->bias + module->symbols[i].st_value;
  return 0;
}

static void write_word(const struct rebinding *rebinding, const void *address, uintptr_t word) {
  SYSCALL(SYS_pwrite64, rebinding->memory, &word, sizeof word, address);
}

/* A function that another library wraps is left to that, since our wrapper may be calling it. */
static void rebind_symbol(struct rebinding *rebinding, void *program, const Elf64_Sym *ours) {
  const struct dynamic *libc = &rebinding->libc;
  const char *name = rebinding->runtime.names + ours->st_name;
  uintptr_t original = find_function(libc, name),
            wrapper = rebinding->runtime.bias + ours->st_value;
  if (!original || (uintptr_t)dlsym(program, name) != original)
    return;
  for (size_t i = 0; i < libc->symbol_count; i++)
    if (libc->bias + libc->symbols[i].st_value == original && defines(libc, i, name))
      write_word(rebinding, &libc->symbols[i].st_value, wrapper - libc->bias);
  rebinding->pairs[rebinding->count].original = original;
  rebinding->pairs[rebinding->count++].wrapper = wrapper;
}

static void rebind_slots(const struct rebinding *rebinding, uintptr_t bias,
                         struct relocations list) {
  for (const Elf64_Rela *each = list.items; each && each < list.items + list.count; each++) {
    const uintptr_t *slot = (const uintptr_t *)(bias + each->r_offset);
    if (!ELF64_R_SYM(each->r_info) || each->r_offset % sizeof *slot != 0)
      continue;
    for (size_t i = 0; i < rebinding->count; i++)
      if (*slot == rebinding->pairs[i].original)
        write_word(rebinding, slot, rebinding->pairs[i].wrapper);
  }
}

static int rebind_module(struct dl_phdr_info *module, size_t size, void *argument) {
  (void)size;
  const struct rebinding *rebinding = argument;
  struct elf elf = elf_of_module(module);
  struct dynamic dynamic = shstk_elf_dynamic(&elf);
  if (dynamic.symbols != rebinding->runtime.symbols && dynamic.symbols != rebinding->libc.symbols) {
    rebind_slots(rebinding, dynamic.bias, dynamic.of_data);
    rebind_slots(rebinding, dynamic.bias, dynamic.of_calls);
  }
  return 0;
}

static void rebind_all(struct rebinding *rebinding, void *program) {
  const struct dynamic *runtime = &rebinding->runtime;
  if ((uintptr_t)dlsym(program, "sigaction") != find_function(&rebinding->libc, "sigaction"))
    return;
  rebinding->memory = SYSCALL(SYS_openat, AT_FDCWD, "/proc/thread-self/mem", O_WRONLY | O_CLOEXEC);
  if (rebinding->memory < 0)
    return;
  for (size_t i = 0; i < runtime->symbol_count && rebinding->count < MOST_WRAPPERS; i++)
    if (is_function(&runtime->symbols[i]))
      rebind_symbol(rebinding, program, &runtime->symbols[i]);
  dl_iterate_phdr(rebind_module, rebinding);
  SYSCALL(SYS_close, rebinding->memory);
}

void shstk_wrappers_rebind(void) {
  struct rebinding rebinding = {0};
  dl_iterate_phdr(find_modules, &rebinding);
  /* Unlike RTLD_DEFAULT, this leaves out the libraries of the plugin that has loaded us. */
  void *program = dlopen(NULL, RTLD_LAZY);
  if (!program)
    return;
  rebind_all(&rebinding, program);
  dlclose(program);
}

#else

/* The linker has bound every call. */
void shstk_wrappers_rebind(void) {}

#endif

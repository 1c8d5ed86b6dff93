/* Finds a module through the loader's lock-free index, the one that unwinders use. */
#include <link.h>

#include "runtime/lib/elf/loaded.h"
#include "runtime/lib/log/module.h"
#include "runtime/lib/sys/auxiliary.h"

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
  module->path = known ? program_path : (const char *)shstk_auxiliary(AT_EXECFN);
}

bool shstk_module_find(const void *address, struct module *module) {
  *module = (struct module){0};
  module->path = shstk_elf_find_loaded((uintptr_t)address, &module->elf);
  if (module->path && !module->path[0])
    describe_program(address, module);
  return module->path != NULL;
}

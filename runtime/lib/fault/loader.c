/* When dlopen or dlsym fails, the loader reports it by a longjmp that cannot be interposed. The
 * jump lands in _dl_catch_exception, whose return then meets the abandoned entries, and faults.
 * That fault is known by its shape, so that even a strict program survives it. */
#include <gnu/libc-version.h>
#include <link.h>
#include <string.h>

#include "runtime/lib/elf/reader.h"
#include "runtime/lib/fault/fault.h"

/* _dl_catch_exception is shorter than this. */
#define CATCHER_BYTES 1024

struct code {
  uintptr_t start, size;
};

static struct code libc_code, loader_code;

/* This address is null unless the program is static. */
extern const char _dl_catch_exception[] __attribute__((weak, visibility("hidden")));

/* Some unwinders, such as LLVM's, enter a catch by a jump and pop no entries. A loop that catches
 * exceptions may then never fault, so the runtime has to know such a library when it sees it. */
static bool unwinder_leaves_dead_entries(const char *name, struct code code) {
  return strcmp(name, "libunwind.so.1") == 0 ||
         (strcmp(name, "libgcc_s.so.1") == 0 && shstk_arch_lands_unseen(code.start, code.size));
}

static int note_module(struct dl_phdr_info *module, size_t size, void *libc_data) {
  (void)size;
  struct elf elf = elf_of_module(module);
  struct code code = {0};
  Elf64_Phdr segment;
  for (unsigned index = 0; shstk_elf_next_segment(&elf, &index, PT_LOAD, PF_X, &segment);)
    code = (struct code){elf.bias + segment.p_vaddr, segment.p_memsz};
  if (shstk_elf_holds(&elf, (uintptr_t)libc_data))
    libc_code = code;
  else if (module->dlpi_addr && module->dlpi_addr == _r_debug.r_ldbase)
    loader_code = code;
  shstk_process.jumps_unseen |= unwinder_leaves_dead_entries(basename(module->dlpi_name), code);
  return 0;
}

void shstk_loader_locate(void) {
  dl_iterate_phdr(note_module, (void *)gnu_get_libc_version());
}

static bool in_glibc(uintptr_t pc) {
  return pc - libc_code.start < libc_code.size || pc - loader_code.start < loader_code.size;
}

static bool may_be_in_catch_exception(uintptr_t pc) {
  /* In a static program, libc's module is the whole program. */
  uintptr_t catcher = (uintptr_t)_dl_catch_exception;
  return catcher ? pc - catcher < CATCHER_BYTES : in_glibc(pc);
}

const uint64_t *shstk_loader_jump(uintptr_t pc, uintptr_t found, struct entries entries) {
  /* The newest abandoned entry is glibc's call of its longjmp, and the oldest is the catcher's call
   * of the work that failed. Next comes the address that it is returning to. */
  const uint64_t *newer = shstk_entries_take(&entries);
  if (!may_be_in_catch_exception(pc) || !newer || !in_glibc(*newer))
    return NULL;
  for (const uint64_t *entry; (entry = shstk_entries_take(&entries)); newer = entry)
    if (*entry == found && *newer - (pc - CATCHER_BYTES) < 2 * (uintptr_t)CATCHER_BYTES)
      return entry;
  return NULL;
}

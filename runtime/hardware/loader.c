/* When dlopen or dlsym fails, the loader reports it by a longjmp that cannot be interposed. The
 * jump lands in _dl_catch_exception, whose RET then meets the abandoned entries, and faults. That
 * fault, and no other, is put right here. */
#include <gnu/libc-version.h>
#include <link.h>

#include "runtime/capture.h"
#include "runtime/thread.h"

/* The function that catches is shorter than this. */
#define CATCHER_BYTES 1024

struct code {
  uintptr_t start, size;
};

static struct code libc_code, loader_code;

/* Null, unless the program is static. */
extern const char _dl_catch_exception[] __attribute__((weak, visibility("hidden")));

EXPORTED void _shstk_debug_recovered(void);

static int note_module(struct dl_phdr_info *module, size_t size, void *libc_data) {
  (void)size;
  struct code code = {0};
  bool is_libc = false;
  for (int i = 0; i < module->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
    uintptr_t start = module->dlpi_addr + segment->p_vaddr;
    if (segment->p_type != PT_LOAD)
      continue;
    if (segment->p_flags & PF_X)
      code = (struct code){start, segment->p_memsz};
    is_libc |= (uintptr_t)libc_data - start < segment->p_memsz;
  }
  if (is_libc)
    libc_code = code;
  else if (module->dlpi_addr && module->dlpi_addr == _r_debug.r_ldbase)
    loader_code = code;
  return 0;
}

void shstk_loader_locate(void) {
  dl_iterate_phdr(note_module, (void *)gnu_get_libc_version());
}

static bool in_glibc(uintptr_t pc) {
  return pc - libc_code.start < libc_code.size || pc - loader_code.start < loader_code.size;
}

static bool may_be_catcher(uintptr_t pc) {
  /* In a static program, libc's module is the whole program. */
  uintptr_t catcher = (uintptr_t)_dl_catch_exception;
  return catcher ? pc - catcher < CATCHER_BYTES : in_glibc(pc);
}

bool shstk_loader_recover(const siginfo_t *info, ucontext_t *context) {
  greg_t *registers = context->uc_mcontext.gregs;
  uintptr_t pc = (uintptr_t)registers[REG_RIP];
  struct entries entries;
  if (info->si_code != SEGV_CPERR || !may_be_catcher(pc) ||
      !shstk_entries_interrupted(context, &entries))
    return false;
  /* The newest abandoned entry is glibc's call of its longjmp, and the oldest is the catcher's call
   * of the work that failed. Next comes the address that it is returning to. */
  const uint64_t *newer = shstk_entries_take(&entries);
  if (!newer || !in_glibc(*newer))
    return false;
  uint64_t target = *(const uint64_t *)registers[REG_RSP];
  for (const uint64_t *entry; (entry = shstk_entries_take(&entries)); newer = entry) {
    if (*entry == target && *newer - (pc - CATCHER_BYTES) < 2 * (uintptr_t)CATCHER_BYTES) {
      registers[REG_R11] = (greg_t)entry;
      registers[REG_RIP] = (greg_t)_shstk_debug_recovered;
      return true;
    }
  }
  return false;
}

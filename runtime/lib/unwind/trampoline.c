#include "runtime/lib/unwind/trampoline.h"

#include "runtime/lib/elf/reader.h"
#include "runtime/lib/sys/auxiliary.h"
#include "runtime/lib/sys/own_maps.h"
#include "runtime/lib/sys/system.h"

static uintptr_t search(uintptr_t start, size_t size) {
  for (size_t at = 0; at + ARCH_TRAMPOLINE_BYTES <= size; at += ARCH_TRAMPOLINE_ALIGNMENT)
    if (arch_is_signal_trampoline((const void *)(start + at)))
      return start + at;
  return 0;
}

static int take_if_trampoline(const struct maps_line *line, void *argument) {
  uintptr_t *found = argument;
  if (line->executable && line->readable && !line->inode)
    *found = search(line->start, ARCH_TRAMPOLINE_BYTES);
  return *found != 0;
}

/* An emulator that has no vDSO gives the trampoline a page of its own. */
static uintptr_t find_without_vdso(void) {
  char buffer[MAPS_FIELDS_BYTES];
  uintptr_t found = 0;
  shstk_own_maps_visit(buffer, sizeof buffer, take_if_trampoline, &found);
  return found;
}

uintptr_t shstk_kernel_trampoline_find(void) {
  uintptr_t vdso = shstk_auxiliary(AT_SYSINFO_EHDR);
  if (!vdso)
    return find_without_vdso();
  struct elf elf = {.source = ELF_IN_MEMORY};
  Elf64_Phdr code;
  if (shstk_elf_open(&elf, vdso, &(Elf64_Ehdr){0}) != ELF_HEADER_READ ||
      !shstk_elf_next_segment(&elf, &(unsigned){0}, PT_LOAD, PF_X, &code))
    return 0;
  return search(vdso + code.p_offset, code.p_filesz);
}

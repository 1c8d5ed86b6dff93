#include "runtime/lib/unwind/hooks.h"

#include "runtime/abi/hooks.h"
#include "runtime/lib/elf/loaded.h"

/* Opens a module's hooks. */
struct hooks_block {
  uint64_t magic;
  uint64_t size;
};

static bool is_readable_code(const struct elf *module, uintptr_t start, size_t size) {
  Elf64_Phdr segment;
  for (unsigned index = 0;
       shstk_elf_next_segment(module, &index, PT_LOAD, PF_R | PF_X, &segment);) {
    uintptr_t offset = start - (module->bias + segment.p_vaddr);
    if (offset < segment.p_filesz && size <= segment.p_filesz - offset)
      return true;
  }
  return false;
}

static bool in_hook(const struct elf *module, uintptr_t pc) {
  const struct hooks_block *block = (const void *)(pc & ~(uintptr_t)(HOOKS_ALIGNMENT - 1));
  return is_readable_code(module, (uintptr_t)block, sizeof *block) && block->magic == HOOKS_MAGIC &&
         pc - (uintptr_t)block < block->size;
}

bool shstk_soft_in_hook(uintptr_t pc) {
  struct elf module;
  return shstk_elf_find_loaded(pc, &module) && in_hook(&module, pc);
}

/* Where in its block the hook lies that an instruction calls, or 0 if it calls none. */
static size_t called_hook(const struct elf *module, uintptr_t at, bool entry_hook_only) {
  uintptr_t target = shstk_arch_call_target(at, ARCH_DIRECT_CALL_BYTES);
  size_t place = target % HOOKS_ALIGNMENT;
  return (place == HOOKS_ENTRY || !entry_hook_only) && in_hook(module, target) ? place : 0;
}

/* Each gate that pushes has a call of the entry hook, as a rule near the function's end. */
static bool has_gates(const struct elf *module, const struct cfi *cfi) {
  if (!shstk_elf_find_note(module, SHSTK_NOTE_OWNER, NOTE_HOOKS, &(struct elf_note){0}) ||
      !is_readable_code(module, cfi->start, cfi->end - cfi->start))
    return false;
  for (uintptr_t at = cfi->end - ARCH_DIRECT_CALL_BYTES; at >= cfi->start; at--)
    if (called_hook(module, at, true))
      return true;
  return false;
}

static bool has_frame(const struct row *row) {
  if (!ARCH_PUSHED_BY_CALL)
    return row->return_address.how == SAVED_AT_CFA;
  return row->cfa_register != ARCH_DWARF_SP || row->cfa_offset != ARCH_PUSHED_BY_CALL;
}

/* A function with gates has its entry during every call but those of its hooks, and for most of the
 * time that it has a frame. */
enum has_entry shstk_soft_has_entry(uintptr_t pc, bool exact, const struct cfi *cfi) {
  struct elf module;
  if (!shstk_elf_find_loaded(cfi->start, &module) || !has_gates(&module, cfi))
    return ENTRY_NOT_EXPECTED;
  if (exact)
    return has_frame(&cfi->row) ? ENTRY_LIKELY : ENTRY_NOT_EXPECTED;
  size_t hook = pc - cfi->start >= ARCH_DIRECT_CALL_BYTES
                    ? called_hook(&module, pc - ARCH_DIRECT_CALL_BYTES, false)
                    : 0;
  return hook == HOOKS_ENTRY ? ENTRY_NOT_EXPECTED : hook ? ENTRY_LIKELY : ENTRY_CERTAIN;
}

#include "runtime/lib/unwind/hooks.h"

#include "runtime/abi/hooks.h"
#include "runtime/lib/elf/loaded.h"

/* How much of a function's end is searched for inline code's call of the entry hook. Where calls
 * push, it is among the last few stubs. With a link register, it is wherever that is saved. */
#define STUBS_BYTES (ARCH_PUSHED_BY_CALL ? 256 : 1 << 20)
#define MOST_CALLS_UNDER_A_HOOK 8

/* Opens a module's hooks. */
struct hooks_block {
  uint64_t mark;
  uint64_t size;
};

bool shstk_soft_in_hook(uintptr_t pc) {
  uintptr_t block = pc & ~(uintptr_t)(HOOKS_ALIGNMENT - 1);
  if (!shstk_readable(block))
    return false;
  const struct hooks_block *hooks = (const struct hooks_block *)block;
  return hooks->mark == HOOKS_MARK && pc - block < hooks->size;
}

bool shstk_soft_in_inline_module(uintptr_t pc) {
  struct elf elf;
  return shstk_elf_find_loaded(pc, &elf) &&
         shstk_elf_find_note(&elf, SHSTK_NOTE_OWNER, NOTE_INLINE, &(struct elf_note){0});
}

static bool in_runtime(uintptr_t pc) {
  struct elf runtime;
  return shstk_elf_find_loaded((uintptr_t)in_runtime, &runtime) && shstk_elf_holds(&runtime, pc);
}

bool shstk_soft_leave_hook(struct walk *walk) {
  struct walk outer = *walk;
  for (int calls = 0; calls <= MOST_CALLS_UNDER_A_HOOK; calls++) {
    bool in_hook = shstk_soft_in_hook(outer.pc);
    if (!(in_hook || in_runtime(outer.pc)) || shstk_walk_step(&outer) != STEP_RETURN)
      return false;
    if (in_hook) {
      *walk = outer;
      walk->exact = true;
      return true;
    }
  }
  return false;
}

static bool calls_entry_hook(uintptr_t at, uintptr_t end) {
  uintptr_t target = shstk_arch_call_target(at, end - at);
  return target % HOOKS_ALIGNMENT == HOOKS_ENTRY && shstk_soft_in_hook(target);
}

static bool has_frame(const struct row *row) {
  if (!ARCH_PUSHED_BY_CALL)
    return row->return_address.how == SAVED_AT_CFA;
  return row->cfa_register != ARCH_DWARF_SP || row->cfa_offset != ARCH_PUSHED_BY_CALL;
}

/* As a rule, a function with gates has its entry for as long as it has its frame. */
bool shstk_soft_has_entry(uintptr_t pc) {
  struct rules rules;
  if (!shstk_rules_find(pc, &rules) || !shstk_readable(rules.start))
    return false;
  if (shstk_arch_is_marker(pc))
    return !calls_entry_hook(pc - ARCH_DIRECT_CALL_BYTES, pc);
  uintptr_t stubs = rules.end - rules.start > STUBS_BYTES ? rules.end - STUBS_BYTES : rules.start;
  if (!has_frame(&rules.row) || !shstk_readable(stubs))
    return false;
  for (uintptr_t at = stubs; at < rules.end; at++)
    if (calls_entry_hook(at, rules.end))
      return true;
  return false;
}

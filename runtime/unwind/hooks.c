#include "runtime/unwind/hooks.h"

#include "runtime/abi/hooks.h"
#include "runtime/unwind/rules.h"

/* Clang calls the entry hook at the end of the prologue. */
#define LONGEST_PROLOGUE_BYTES 128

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

bool shstk_soft_has_entry_hook(uintptr_t pc) {
  struct rules rules;
  if (!shstk_rules_find(pc, &rules) || !shstk_readable(rules.start))
    return false;
  for (uintptr_t at = rules.start; at < pc && at - rules.start < LONGEST_PROLOGUE_BYTES; at++) {
    uintptr_t target = shstk_arch_call_target(at, rules.end - at);
    if (target % HOOKS_ALIGNMENT == HOOKS_ENTRY && shstk_soft_in_hook(target))
      return true;
  }
  return false;
}

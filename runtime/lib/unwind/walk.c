#include "runtime/lib/unwind/walk.h"

bool shstk_walk_read(struct walk *walk, uintptr_t address, uintptr_t *word) {
  uintptr_t page = address & ~(PAGE_BYTES - 1);
  if (address % sizeof *word != 0 || !page ||
      (walk->limit ? address < walk->sp || address > walk->limit
                   : page != walk->readable_page && !shstk_readable(address)))
    return false;
  walk->readable_page = page;
  *word = *(const uintptr_t *)address;
  return true;
}

static enum step step_over_signal(struct walk *walk) {
  const ucontext_t *context = (const ucontext_t *)(walk->sp + ARCH_SIGNAL_CONTEXT);
  if (walk->sp % sizeof(void *) != 0 ||
      !shstk_range_readable((uintptr_t)context, ARCH_CONTEXT_FRAME_BYTES))
    return STEP_BROKEN;
  uintptr_t readable_page = walk->readable_page;
  *walk = walk_from_context(context);
  walk->readable_page = readable_page;
  return STEP_SIGNAL;
}

static uintptr_t restore(struct walk *walk, struct saved_register saved, uintptr_t cfa,
                         uintptr_t present) {
  uintptr_t value = 0;
  if (saved.how == SAVED_IN_PLACE)
    return present;
  if (saved.how == SAVED_AT_CFA || saved.how == SAVED_AT_FP) {
    uintptr_t slot = (saved.how == SAVED_AT_CFA ? cfa : walk->fp) + (uintptr_t)saved.offset;
    /* An epilogue leaves the rule in force after it has popped the register. */
    if (slot < walk->sp)
      return present;
    shstk_walk_read(walk, slot, &value);
  }
  return value;
}

/* A function that has made no call may have its return address in the link register, and no frame.
 */
static enum step find_return_address(struct walk *walk, struct saved_register saved,
                                     struct walk *caller) {
  uintptr_t slot = caller->sp + (uintptr_t)saved.offset;
  if (walk->link &&
      (saved.how == SAVED_IN_PLACE || (saved.how == SAVED_AT_CFA && slot < walk->sp))) {
    caller->pc = walk->link;
    return caller->sp >= walk->sp ? STEP_RETURN : STEP_BROKEN;
  }
  if (saved.how != SAVED_AT_CFA || saved.offset >= 0 ||
      (ARCH_PUSHED_BY_CALL && saved.offset != -ARCH_PUSHED_BY_CALL))
    return STEP_NO_RULES;
  caller->slot = slot;
  return caller->sp > walk->sp && shstk_walk_read(walk, slot, &caller->pc) ? STEP_RETURN
                                                                           : STEP_BROKEN;
}

enum step shstk_walk_step(struct walk *walk) {
  struct rules rules;
  bool has_rules = shstk_rules_find(walk_instruction(walk), &rules);
  if (walk->limit && (!has_rules || rules.signal_frame))
    return STEP_NO_RULES;
  if (!has_rules)
    return shstk_arch_in_signal_trampoline(walk->pc) ? step_over_signal(walk) : STEP_NO_RULES;
  if (rules.signal_frame)
    return step_over_signal(walk);
  const struct row *row = &rules.row;
  if (row->return_address.how == SAVED_NOWHERE)
    return STEP_OUTERMOST;
  uintptr_t origin = row->cfa_register == ARCH_DWARF_SP     ? walk->sp
                     : row->cfa_register == ARCH_DWARF_FP   ? walk->fp
                     : row->cfa_register == ARCH_DWARF_BASE ? walk->base
                                                            : 0;
  if (!origin)
    return STEP_NO_RULES;
  struct walk caller = {.sp = origin + (uintptr_t)row->cfa_offset};
  if (row->cfa_is_stored && !shstk_walk_read(walk, caller.sp, &caller.sp))
    return STEP_BROKEN;
  enum step step = find_return_address(walk, row->return_address, &caller);
  if (step != STEP_RETURN)
    return step;
  caller.pc = arch_strip(caller.pc);
  caller.base = restore(walk, row->base, caller.sp, walk->base);
  caller.fp = restore(walk, row->fp, caller.sp, walk->fp);
  caller.readable_page = walk->readable_page;
  caller.limit = walk->limit;
  *walk = caller;
  return STEP_RETURN;
}

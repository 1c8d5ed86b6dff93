#include "runtime/unwind/walk.h"

bool shstk_walk_read(struct walk *walk, uintptr_t address, uintptr_t *word) {
  uintptr_t page = address & ~(PAGE_BYTES - 1);
  if (address % sizeof *word != 0 || !page ||
      (page != walk->readable_page && !shstk_readable(address)))
    return false;
  walk->readable_page = page;
  *word = *(const uintptr_t *)address;
  return true;
}

static enum step step_over_signal(struct walk *walk) {
  struct walk next = {.exact = true};
  if (!shstk_walk_read(walk, walk->sp + ARCH_SIGNAL_PC, &next.pc) ||
      !shstk_walk_read(walk, walk->sp + ARCH_SIGNAL_SP, &next.sp) ||
      !shstk_walk_read(walk, walk->sp + ARCH_SIGNAL_BASE, &next.base) ||
      !shstk_walk_read(walk, walk->sp + ARCH_SIGNAL_FP, &next.fp))
    return STEP_BROKEN;
  next.readable_page = walk->readable_page;
  *walk = next;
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

enum step shstk_walk_step(struct walk *walk) {
  struct rules rules;
  if (!shstk_rules_find(walk_instruction(walk), &rules))
    return STEP_NO_RULES;
  if (rules.signal_frame)
    return step_over_signal(walk);
  const struct row *row = &rules.row;
  if (row->return_address.how == SAVED_NOWHERE)
    return STEP_OUTERMOST;
  uintptr_t origin = row->cfa_register == ARCH_DWARF_SP     ? walk->sp
                     : row->cfa_register == ARCH_DWARF_FP   ? walk->fp
                     : row->cfa_register == ARCH_DWARF_BASE ? walk->base
                                                            : 0;
  if (!origin || row->return_address.how != SAVED_AT_CFA ||
      (uintptr_t)row->return_address.offset != arch_slot_before(0))
    return STEP_NO_RULES;
  uintptr_t cfa = origin + (uintptr_t)row->cfa_offset, pc;
  if ((row->cfa_is_stored && !shstk_walk_read(walk, cfa, &cfa)) || cfa <= walk->sp ||
      !shstk_walk_read(walk, arch_slot_before(cfa), &pc))
    return STEP_BROKEN;
  uintptr_t base = restore(walk, row->base, cfa, walk->base);
  uintptr_t fp = restore(walk, row->fp, cfa, walk->fp);
  *walk = (struct walk){pc, cfa, fp, base, false, walk->readable_page};
  return STEP_RETURN;
}

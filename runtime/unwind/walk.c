#include "runtime/unwind/walk.h"

#include "runtime/arch/x86_64/offsets.h"

_Static_assert(offsetof(struct walk, pc) == WALK_PC && offsetof(struct walk, sp) == WALK_SP &&
                   offsetof(struct walk, rbx) == WALK_RBX &&
                   offsetof(struct walk, rbp) == WALK_RBP &&
                   offsetof(struct walk, exact) == WALK_EXACT &&
                   offsetof(struct walk, readable_page) == WALK_READABLE_PAGE,
               "offsets.h");

struct walk shstk_walk_from_context(const ucontext_t *context) {
  const greg_t *registers = context->uc_mcontext.gregs;
  return (struct walk){(uintptr_t)registers[REG_RIP], (uintptr_t)registers[REG_RSP],
                       (uintptr_t)registers[REG_RBX], (uintptr_t)registers[REG_RBP], .exact = true};
}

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
  if (!shstk_walk_read(walk, walk->sp + UC_RIP, &next.pc) ||
      !shstk_walk_read(walk, walk->sp + UC_RSP, &next.sp) ||
      !shstk_walk_read(walk, walk->sp + UC_RBX, &next.rbx) ||
      !shstk_walk_read(walk, walk->sp + UC_RBP, &next.rbp))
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
  if (saved.how == SAVED_AT_CFA || saved.how == SAVED_AT_RBP) {
    uintptr_t slot = (saved.how == SAVED_AT_CFA ? cfa : walk->rbp) + (uintptr_t)saved.offset;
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
  if (row->rip.how == SAVED_NOWHERE)
    return STEP_OUTERMOST;
  uintptr_t base = row->cfa_register == DWARF_RSP   ? walk->sp
                   : row->cfa_register == DWARF_RBP ? walk->rbp
                   : row->cfa_register == DWARF_RBX ? walk->rbx
                                                    : 0;
  if (!base || row->rip.how != SAVED_AT_CFA || row->rip.offset != -(int32_t)sizeof(void *))
    return STEP_NO_RULES;
  uintptr_t cfa = base + (uintptr_t)row->cfa_offset, pc;
  if ((row->cfa_is_stored && !shstk_walk_read(walk, cfa, &cfa)) || cfa <= walk->sp ||
      !shstk_walk_read(walk, cfa - sizeof pc, &pc))
    return STEP_BROKEN;
  uintptr_t rbx = restore(walk, row->rbx, cfa, walk->rbx);
  uintptr_t rbp = restore(walk, row->rbp, cfa, walk->rbp);
  *walk = (struct walk){pc, cfa, rbx, rbp, false, walk->readable_page};
  return STEP_RETURN;
}

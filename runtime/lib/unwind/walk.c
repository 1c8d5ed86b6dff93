#include "runtime/lib/unwind/walk.h"

#include "runtime/lib/sys/process.h"

static bool is_readable(struct walk *walk, uintptr_t address) {
  if (address >= walk->mapped_start && address < walk->mapped_end)
    return true;
  uintptr_t page = address & ~(PAGE_BYTES - 1);
  if (!page || (page != walk->probed_page && (walk->never_probes || !shstk_readable(address))))
    return false;
  walk->probed_page = page;
  return true;
}

ALWAYS_INLINE bool read_word(struct walk *walk, uintptr_t address, uintptr_t *word) {
  if (address % sizeof *word != 0 || !is_readable(walk, address))
    return false;
  *word = *(const uintptr_t *)address;
  return true;
}

bool shstk_walk_read(struct walk *walk, uintptr_t address, uintptr_t *word) {
  return read_word(walk, address, word);
}

/* A wild jump spoils the one and an exhausted stack the other, but an overflow spoils both. With a
 * link register it can reach the context and leave every slot before it intact. */
static bool is_overwritten(struct walk *walk, const struct arch_frame *frame) {
  return !walk->never_probes && !is_readable(walk, frame->sp) && shstk_can_probe() &&
         !shstk_readable(frame->pc);
}

static enum step step_over_signal(struct walk *walk) {
  uintptr_t context = walk->sp + ARCH_SIGNAL_CONTEXT;
  if (context % sizeof(void *) != 0 || !is_readable(walk, context) ||
      !is_readable(walk, context + ARCH_CONTEXT_FRAME_BYTES - 1))
    return STEP_BROKEN;
  struct arch_frame frame = arch_frame_of((const ucontext_t *)context);
  if (is_overwritten(walk, &frame))
    return STEP_BROKEN;
  walk_move_to(walk, frame.pc, frame.sp);
  walk->fp = frame.fp;
  walk->base = frame.base;
  walk->link = frame.link;
  walk->exact = true;
  return STEP_SIGNAL;
}

ALWAYS_INLINE uintptr_t restore(struct walk *walk, struct saved_register saved, uintptr_t cfa,
                                uintptr_t present) {
  uintptr_t value = 0;
  if (saved.how == SAVED_IN_PLACE)
    return present;
  if (saved.how == SAVED_AT_CFA || saved.how == SAVED_AT_FP) {
    uintptr_t slot = (saved.how == SAVED_AT_CFA ? cfa : walk->fp) + (uintptr_t)saved.offset;
    /* An epilogue leaves the rule in force after it has popped the register. */
    if (slot < walk->sp)
      return present;
    read_word(walk, slot, &value);
  }
  return value;
}

static enum step step_to_caller(struct walk *walk, const struct row *row, uintptr_t cfa) {
  struct saved_register saved = row->return_address;
  uintptr_t slot = cfa + (uintptr_t)saved.offset, pc = walk->link;
  /* A function that has made no call may have its return address in the link register, and no
   * frame. */
  if (pc && (saved.how == SAVED_IN_PLACE || (saved.how == SAVED_AT_CFA && slot < walk->sp))) {
    slot = 0;
    if (cfa < walk->sp)
      return STEP_BROKEN;
  } else if (saved.how != SAVED_AT_CFA || saved.offset >= 0 ||
             (ARCH_PUSHED_BY_CALL && saved.offset != -ARCH_PUSHED_BY_CALL)) {
    return STEP_NO_CFI;
  } else if (cfa <= walk->sp || !read_word(walk, slot, &pc)) {
    return STEP_BROKEN;
  }
  walk->base = restore(walk, row->base, cfa, walk->base);
  walk->fp = restore(walk, row->fp, cfa, walk->fp);
  walk->pc = arch_strip(pc);
  walk->sp = cfa;
  walk->slot = slot;
  walk->link = 0;
  walk->exact = false;
  return STEP_RETURN;
}

static bool in_signal_trampoline(const struct walk *walk) {
  if (walk->pc && walk->pc == shstk_process.kernel_trampoline)
    return true;
  return !walk->never_probes && shstk_arch_in_signal_trampoline(walk->pc);
}

enum step shstk_walk_step_by(struct walk *walk, const struct site *site) {
  if (site ? site->signal_frame : in_signal_trampoline(walk))
    return step_over_signal(walk);
  if (!site)
    return STEP_NO_CFI;
  const struct row *row = &site->row;
  if (row->return_address.how == SAVED_NOWHERE)
    return STEP_OUTERMOST;
  uintptr_t origin = row->cfa_register == ARCH_DWARF_SP     ? walk->sp
                     : row->cfa_register == ARCH_DWARF_FP   ? walk->fp
                     : row->cfa_register == ARCH_DWARF_BASE ? walk->base
                                                            : 0;
  if (!origin)
    return STEP_NO_CFI;
  uintptr_t cfa = origin + (uintptr_t)row->cfa_offset;
  if (row->cfa_is_stored && !read_word(walk, cfa, &cfa))
    return STEP_BROKEN;
  return step_to_caller(walk, row, cfa);
}

enum step shstk_walk_step(struct walk *walk) {
  struct site site;
  return shstk_walk_step_by(walk, shstk_site_find(walk->pc, walk->exact, &site) ? &site : NULL);
}

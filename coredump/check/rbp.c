#include "coredump/check/rbp.h"

// Whether some function that RBP passed through may have changed it without its rules saying so.
static bool find_undeclared_write(const struct rbp_history *history, size_t index) {
  for (size_t i = history->since; i <= index; i++) {
    struct frame *frame = &history->trace->frames.items[i];
    const struct code_facts *facts = site_facts(frame->site);
    if (!modules_hold_code(&history->engine->modules, frame->site->pc))
      continue;
    frame->wrong_rules |= facts->uses_rbp || (i < index && facts->keeps_frame_pointer);
    if (!facts->known)
      trace_set_unknown(history->trace, (struct reason){.code = REASON_FRAME_POINTER_UNEXPLAINED});
    if (frame->wrong_rules || !facts->known)
      return true;
  }
  return false;
}

// Where the value was last stored: in the frame that saved it or, if that has returned, just below
// the stack pointer.
static struct slot *find_slot(const struct rbp_history *history, uint64_t value) {
  struct frame *frames = history->trace->frames.items;
  if (history->from_slot)
    return &frames[history->saver].slots[SHSTK_SLOT_FRAME_POINTER];
  struct frame *frame = &frames[history->since];
  struct slot *slot = &frame->slots[SHSTK_SLOT_FRAME_POINTER];
  uint64_t address = frame->registers.value[REGISTER_SP] - 2 * (uint64_t)WORD_BYTES, word;
  if (!target_read_word(history->engine->target, address, &word) || word != value)
    return NULL;
  *slot = (struct slot){.address = address, .found = word};
  return slot;
}

static void judge_slot(const struct rbp_history *history, const struct frame *frame,
                       uint64_t right) {
  uint64_t held = frame->registers.value[REGISTER_FP];
  struct slot *slot = held != right || history->from_slot ? find_slot(history, held) : NULL;
  if (slot) {
    slot->expected = right;
    slot->state = slot->found != held ? SLOT_SPENT : held == right ? SLOT_INTACT : SLOT_DAMAGED;
  }
  if (held != right && (!slot || slot->state == SLOT_SPENT))
    trace_set_unknown(history->trace,
                      (struct reason){.code = REASON_FRAME_POINTER_SLOT_GONE, .site = frame->site});
}

// What RBP must hold in a frame that counts from it; else 0.
static uint64_t required_value(const struct frame *frame) {
  if (site_is_based_on(frame->site, REGISTER_FP))
    return frame->cfa - (uint64_t)frame->site->rules.cfa_offset;
  return site_loads_cfa(frame->site) ? site_realigned_frame_pointer(frame->site, frame->cfa) : 0;
}

void rbp_check(struct rbp_history *history, size_t index) {
  struct frame *frames = history->trace->frames.items, *frame = &frames[index];
  uint64_t right = frame->site ? required_value(frame) : 0;
  if (!right)
    return;
  if (register_known(&frame->registers, REGISTER_FP)) {
    if (frame->registers.value[REGISTER_FP] != right && find_undeclared_write(history, index)) {
      register_set(&frame->registers, REGISTER_FP, right);
      return;
    }
    judge_slot(history, frame, right);
  }
  for (size_t i = history->since; i <= index; i++)
    register_set(&frames[i].registers, REGISTER_FP, right);

  struct frame *saver = &frames[history->saver];
  bool popped = history->from_slot && saver->slots[SHSTK_SLOT_FRAME_POINTER].address <
                                          saver->registers.value[REGISTER_SP];
  if (popped)
    register_set(&saver->registers, REGISTER_FP, right);
}

void rbp_follow(struct rbp_history *history, size_t index, const struct step *step, size_t next) {
  if (step->rbp_slot || next != index + 1 || !register_known(&step->caller, REGISTER_FP))
    rbp_restart(history, next);
  struct slot *slot = &history->trace->frames.items[index].slots[SHSTK_SLOT_FRAME_POINTER];
  if (step->rbp_slot && slot->state == SLOT_UNCHECKED &&
      target_read_word(history->engine->target, step->rbp_slot, &slot->found)) {
    slot->address = step->rbp_slot;
    history->from_slot = true;
    history->saver = index;
  }
}

void rbp_restart(struct rbp_history *history, size_t index) {
  history->since = index;
  history->from_slot = false;
}

#include "coredump/check/frame_pointer.h"

#include "coredump/walk/hooks.h"

// Whether some function that the frame pointer passed through may have changed it without its CFI
// saying so. libgcc installs an exception's registers by rewriting those that it has saved.
static bool find_undeclared_write(const struct frame_pointer_history *history, size_t index) {
  struct site *saver = history->trace->frames.items[history->saver].site;
  if (history->from_slot && saver && site_is_changing_frames(saver))
    return true;
  for (size_t i = history->since; i <= index; i++) {
    struct frame *frame = &history->trace->frames.items[i];
    const struct code_facts *facts = site_facts(frame->site);
    if (!modules_hold_code(&history->engine->modules, frame->site->pc) ||
        hooks_called_with_no_frame(frame) || facts->frame_pointer_is_callers)
      continue;
    if (site_is_changing_frames(frame->site))
      return true;
    frame->wrong_rules |= facts->reuses_frame_pointer || (i < index && facts->keeps_frame_pointer);
    if (!facts->known)
      trace_set_unknown(history->trace, (struct reason){.code = REASON_FRAME_POINTER_UNEXPLAINED});
    if (frame->wrong_rules || !facts->known)
      return true;
  }
  return false;
}

// Where the value was last stored: in the frame that saved it or, if that has returned, in the
// frame record that it left below the stack pointer.
static struct slot *find_slot(const struct frame_pointer_history *history, uint64_t value) {
  struct frame *frames = history->trace->frames.items;
  if (history->from_slot)
    return &frames[history->saver].slots[SHSTK_SLOT_FRAME_POINTER];
  struct frame *frame = &frames[history->since];
  struct slot *slot = &frame->slots[SHSTK_SLOT_FRAME_POINTER];
  uint64_t depth = site_callee_slot_depth(frame->site), word;
  uint64_t address = frame_sp(frame) - depth - offsetof(struct frame_record, return_address);
  if (!depth || hooks_called_with_no_frame(frame) ||
      !target_read_word(history->engine->target, address, &word) || word != value)
    return NULL;
  *slot = (struct slot){.address = address, .found = word};
  return slot;
}

// Amid a switch of contexts the shadow stack is already the new one, and the frame may be found on
// that context's stack. The saved value then fits the same function's frame on the old stack.
static bool fits_frame_elsewhere(const struct frame *frame, uint64_t held, uint64_t right) {
  uint64_t size = site_facts(frame->site)->frame_size;
  return held != right && size && frame_knows(frame, REGISTER_SP) &&
         frame_sp(frame) + size - held == frame->cfa - right;
}

static void judge_slot(const struct frame_pointer_history *history, const struct frame *frame,
                       uint64_t right) {
  uint64_t held = frame_fp(frame);
  if (history->from_slot && fits_frame_elsewhere(frame, held, right))
    return trace_set_unknown(
        history->trace, (struct reason){.code = REASON_STACK_POINTER_STRAYED, .site = frame->site});
  struct slot *slot = held != right || history->from_slot ? find_slot(history, held) : NULL;
  if (slot) {
    slot->expected = right;
    slot->state = slot->found != held ? SLOT_SPENT : held == right ? SLOT_INTACT : SLOT_DAMAGED;
  }
  if (held != right && (!slot || slot->state == SLOT_SPENT))
    trace_set_unknown(history->trace,
                      (struct reason){.code = REASON_FRAME_POINTER_SLOT_GONE, .site = frame->site});
}

uint64_t frame_pointer_required(const struct frame *frame) {
  if (site_is_based_on(frame->site, REGISTER_FP))
    return frame->cfa - (uint64_t)frame->site->rules.cfa_offset;
  if (!site_arch(frame->site)->pushed_by_call && site_facts(frame->site)->frame_pointer_is_set)
    return frame->cfa - site_facts(frame->site)->frame_pointer_depth;
  return site_loads_cfa(frame->site) ? site_realigned_frame_pointer(frame->site, frame->cfa) : 0;
}

void frame_pointer_check(struct frame_pointer_history *history, size_t index) {
  struct frame *frames = history->trace->frames.items, *frame = &frames[index];
  uint64_t right = frame->site ? frame_pointer_required(frame) : 0;
  if (!right)
    return;
  if (frame_knows(frame, REGISTER_FP)) {
    if (frame_fp(frame) != right && find_undeclared_write(history, index)) {
      frame_set_register(frame, REGISTER_FP, right);
      return;
    }
    judge_slot(history, frame, right);
  }
  for (size_t i = history->since; i <= index; i++)
    frame_set_register(&frames[i], REGISTER_FP, right);

  struct frame *saver = &frames[history->saver];
  bool popped =
      history->from_slot &&
      (saver->slots[SHSTK_SLOT_FRAME_POINTER].address < frame_sp(saver) ||
       (saver->site && saver->site->exact && site_facts(saver->site)->frame_pointer_is_callers));
  if (popped)
    frame_set_register(saver, REGISTER_FP, right);
}

void frame_pointer_follow(struct frame_pointer_history *history, size_t index,
                          const struct step *step, size_t next) {
  if (step->frame_pointer_slot || next != index + 1 || !register_known(&step->caller, REGISTER_FP))
    frame_pointer_restart(history, next);
  struct slot *slot = &history->trace->frames.items[index].slots[SHSTK_SLOT_FRAME_POINTER];
  if (step->frame_pointer_slot && slot->state == SLOT_UNCHECKED &&
      target_read_word(history->engine->target, step->frame_pointer_slot, &slot->found)) {
    slot->address = step->frame_pointer_slot;
    history->from_slot = true;
    history->saver = index;
  }
}

void frame_pointer_restart(struct frame_pointer_history *history, size_t index) {
  history->since = index;
  history->from_slot = false;
}

#include "coredump/check/canary.h"

#include "coredump/check/verdict.h"

enum {
  SHARED_BYTES = 3, // two random canaries agree in this many once in 16 million times
};

// A canary is random but for a zero that stops string functions: its first byte in glibc, and its
// second in musl. No address or small number has a byte in the top two.
static bool looks_like_canary(uint64_t word) {
  return (!(word & 0xff) || !(word & 0xff00)) && word >> 48 && word >> 48 != UINT16_MAX &&
         word >> 16 & UINT32_MAX;
}

// A frame may rightly hold another canary than the thread's. Some servers choose a new one after
// fork, and a function that started before the C library had chosen any holds zero.
static bool was_written(struct target *target, struct slot slot) {
  if (slot.state != SLOT_DAMAGED || !looks_like_canary(slot.expected))
    return false;
  struct range below = {slot.address - 2 * (uint64_t)WORD_BYTES, slot.address};
  if (!slot.found)
    return target_is_zero(target, below) == ANSWER_YES;
  return !looks_like_canary(slot.found) ||
         !((slot.found ^ slot.expected) >> 8 * (WORD_BYTES - SHARED_BYTES));
}

// An epilogue gives the canary's place up, and a signal's frame or a hook may then lie over it.
static bool holds_canary(const struct frame *frame) {
  const struct code_facts *facts = site_facts(frame->site);
  return facts->has_stored_canary && frame->cfa + (uint64_t)facts->canary >= frame_sp(frame);
}

void canary_check_live_frames(struct engine *engine, struct trace *trace) {
  for (size_t i = 0; i < trace->frames.count && trace_is_unbroken_at(trace, i); i++) {
    struct frame *frame = &trace->frames.items[i];
    // A canary comes with a return address and a local at least.
    if (!frame_is_firmly_placed(frame) || frame->cfa - frame_sp(frame) < 3 * (uint64_t)WORD_BYTES ||
        !holds_canary(frame))
      continue;
    struct slot slot =
        frame_read_canary(engine->target, trace->thread, site_facts(frame->site), frame->cfa);
    if (was_written(engine->target, slot)) {
      frame->slots[SHSTK_SLOT_CANARY] = slot;
      return verdict_give(trace);
    }
  }
}

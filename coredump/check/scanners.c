#include "coredump/check/scanners.h"

#include "coredump/walk/step.h"

enum {
  SCANNED_BYTES = 41 * WORD_BYTES, // how far Breakpad looks, from a frame that is not the innermost
  MAX_FRAME_BYTES = 1 << 20,
};

// The address stays legible below the mask.
static uint64_t masked(uint64_t word) {
  return word | UINT64_C(0xdead) << 48;
}

// A realigned frame has a copy of its return address beside its saved frame pointer, and a signal's
// context has the address at which the thread was interrupted.
static bool leads_to_caller(const struct frame *frame, uint64_t address, uint64_t word) {
  bool is_in_record = frame_knows(frame, REGISTER_FP) &&
                      address == frame_fp(frame) + offsetof(struct frame_record, return_address);
  bool is_slot_known = !frame->is_restorer && frame->cfa && frame_return_slot(frame);
  return word == frame[1].site->pc &&
         (!is_slot_known || is_in_record || address == frame_return_slot(frame));
}

// Empty where it is not known.
static struct range extent_of(const struct frame *frame, bool is_last) {
  if (!frame_knows(frame, REGISTER_SP))
    return (struct range){0};
  uint64_t start = frame_sp(frame);
  if (is_last)
    return range_up_to(start, site_is_outermost(frame->site) ? SCANNED_BYTES : 0, UINT64_MAX);
  if (frame[1].gap_before || !frame_knows(&frame[1], REGISTER_SP) ||
      frame_sp(&frame[1]) - start > MAX_FRAME_BYTES)
    return (struct range){0};
  return (struct range){start, frame_sp(&frame[1])};
}

static bool may_use_frame_pointer(struct site *site) {
  return !site->has_rules || !site_counts_from(site, REGISTER_SP) ||
         site_facts(site)->keeps_frame_pointer;
}

// Code without frame pointers keeps other things in that register, such as the address of a local.
// A value is left alone if this frame or one further out, which inherits it, may need it.
static void find_false_frame_pointers(struct target *target, const struct frames *frames,
                                      size_t first, misleading_visitor *visit, void *context) {
  bool is_needed = false;
  for (size_t i = frames->count; i-- > first;) {
    const struct frame *frame = &frames->items[i];
    bool is_last = i + 1 == frames->count;
    uint64_t slot =
                 is_last ? 0 : site_saved_registers(frame->site, frame->cfa).saved_at[REGISTER_FP],
             word;
    bool is_saved = slot && !frame[1].gap_before && slot >= frame_sp(frame);
    if (is_saved && !is_needed && target_read_word(target, slot, &word) && word > slot &&
        target_read_word(target, word, &(uint64_t){0}))
      visit(context, slot, word, masked(word));
    is_needed = may_use_frame_pointer(frame->site) || (is_needed && !is_saved) ||
                (!is_last && frame[1].gap_before);
    is_needed &= !site_is_outermost(frame->site);
    if (i == first && !is_needed && frame_knows(frame, REGISTER_FP) &&
        target_read_word(target, frame_fp(frame), &word))
      visit(context, 0, frame_fp(frame), masked(frame_fp(frame)));
  }
}

// dump_syms drops the CFI which says that the outermost frame has no caller. Only a return address
// of 0 then ends the walk.
static void end_walk(struct target *target, const struct frame *last, misleading_visitor *visit,
                     void *context) {
  if (!target->arch->pushed_by_call || !last->site->has_rules || !last->site->rules.outermost ||
      !frame_knows(last, REGISTER_SP))
    return;
  uint64_t word;
  if (target_read_word(target, frame_sp(last), &word) && word)
    visit(context, frame_sp(last), word, 0);
}

void scanners_find_misleading(const struct modules *modules, const struct frames *frames,
                              size_t first, misleading_visitor *visit, void *context) {
  find_false_frame_pointers(modules->target, frames, first, visit, context);
  for (size_t i = first; i < frames->count; i++) {
    const struct frame *frame = &frames->items[i];
    bool is_last = i + 1 == frames->count;
    struct range extent = extent_of(frame, is_last);
    for (uint64_t at = extent.start, word;
         at < extent.end && target_read_return_address(modules->target, at, &word);
         at += WORD_BYTES)
      if (RANGES_FIND(modules->items, modules->count, word - 1) &&
          (is_last || !leads_to_caller(frame, at, word)))
        visit(context, at, word, masked(word));
  }
  end_walk(modules->target, &frames->items[frames->count - 1], visit, context);
}

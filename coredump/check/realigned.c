#include "coredump/check/realigned.h"

static bool is_on_stack(struct target *target, const struct frame *frame, uint64_t address) {
  uint64_t stack_pointer = frame_sp(frame);
  return address > stack_pointer &&
         target_region(target, address) == target_region(target, stack_pointer);
}

static uint64_t find_frame_pointer(struct target *target, const struct frame *frame) {
  if (frame->cfa)
    return site_realigned_frame_pointer(frame->site, frame->cfa);
  uint64_t held = frame_fp(frame);
  bool is_sound = site_facts(frame->site)->copies_return_address &&
                  frame_knows(frame, REGISTER_FP) && is_on_stack(target, frame, held);
  return is_sound ? held : 0;
}

static bool holds_its_cfa(struct engine *engine, const struct frame *frame) {
  struct registers registers = frame_registers(frame);
  struct step step;
  return step_by_rules(engine, frame->site, &registers, &step) && step.cfa == frame->cfa;
}

void realigned_check(struct engine *engine, struct trace *trace, size_t index) {
  struct frame *frame = &trace->frames.items[index];
  if (!frame->site || frame[1].source != SHSTK_SOURCE_SHADOW || frame[1].gap_before)
    return;
  // The epilogue loads the stack pointer from the saved CFA.
  bool has_loaded = frame->wrong_rules && site_is_based_on(frame->site, REGISTER_SP);
  if (!has_loaded && (!site_loads_cfa(frame->site) || holds_its_cfa(engine, frame)))
    return;
  uint64_t frame_pointer = find_frame_pointer(engine->target, frame);
  if (!frame_pointer)
    return;

  if (has_loaded)
    frame_set_register(frame, REGISTER_SP, frame->cfa - (uint64_t)frame->site->rules.cfa_offset);
  struct slot copy = {frame_pointer + offsetof(struct frame_record, return_address),
                      frame[1].site->pc, .state = SLOT_DAMAGED};
  struct slot *slot = &frame->slots[SHSTK_SLOT_RETURN_ADDRESS];
  if (slot->state != SLOT_DAMAGED && target_read_word(engine->target, copy.address, &copy.found) &&
      copy.found != copy.expected && !sites_could_return_to(&engine->sites, copy.found))
    *slot = copy;
  trace_set_unknown(trace,
                    (struct reason){.code = REASON_REALIGNED_FRAME_WRONG, .site = frame->site});
}

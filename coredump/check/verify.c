#include "coredump/check/verify.h"

#include "coredump/walk/step.h"

enum {
  MAX_HOOK_FRAMES = 24
};

static bool unwind(const struct site *site, struct registers *registers,
                   struct word_reader memory) {
  uint64_t cfa;
  struct sym_caller caller;
  if (!site->has_rules || !sym_rules_cfa(&site->rules, registers, memory, &cfa))
    return false;
  sym_rules_caller(&site->rules, registers, memory, cfa, &caller);
  *registers = caller.registers;
  registers->value[REGISTER_PC] =
      target_strip_signature(site->owner->modules->target, registers->value[REGISTER_PC]);
  return register_known(registers, REGISTER_PC);
}

// A debugger shows the frames of a hook, which the trace leaves out.
static bool arrives_at(const struct frame *frame, struct registers *registers,
                       struct word_reader memory) {
  for (int depth = 0; frame->in_hook && depth < MAX_HOOK_FRAMES &&
                      registers->value[REGISTER_PC] != frame->site->pc;
       depth++)
    if (!unwind(sites_get(frame->site->owner, registers->value[REGISTER_PC], depth == 0), registers,
                memory))
      return false;
  return registers->value[REGISTER_PC] == frame->site->pc;
}

// A stack pointer that has left the frame's stack is no fault of the CFI.
static bool lacks_sound_rules(const struct frame *frame) {
  const struct target *target = frame->site->owner->modules->target;
  return !frame->site->has_rules ||
         (frame->wrong_rules && !frame_is_damaged(frame) &&
          target_region(target, frame_sp(frame)) == target_region(target, frame->cfa - 1));
}

// All that can be asked of a frame that no CFI describes is that its slot is right.
static bool pass_over(const struct frame *frame, struct registers *registers,
                      struct word_reader memory) {
  const struct arch *arch = site_arch(frame->site);
  uint64_t slot = site_returns_by_link(frame->site) ? 0 : frame_return_slot(frame);
  uint64_t found = registers->value[arch->abi.return_address];
  *registers = frame_registers(&frame[1]);
  register_set(registers, REGISTER_PC, frame[1].site->pc);
  if (frame->is_restorer)
    return true;
  return frame->cfa && (!slot || memory.read(memory.context, slot, &found)) &&
         target_strip_signature(frame->site->owner->modules->target, found) == frame[1].site->pc;
}

size_t verify_unwinding(const struct trace *trace, size_t first, struct registers registers,
                        struct word_reader memory) {
  const struct frames *frames = &trace->frames;
  for (size_t i = first; i < frames->count; i++) {
    const struct frame *frame = &frames->items[i];
    if ((frame->gap_before && i > first) || frame->site->other_pc_count ||
        !arrives_at(frame, &registers, memory))
      return i;
    if (i + 1 == frames->count)
      break;
    if (lacks_sound_rules(frame) ? !pass_over(frame, &registers, memory)
                                 : !unwind(frame->site, &registers, memory))
      return i + 1;
  }
  return frames->count;
}

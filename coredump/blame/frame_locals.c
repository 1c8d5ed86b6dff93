#include "coredump/blame/frame_locals.h"

#include "coredump/walk/step.h"

// The stack pointer at the end of the prologue, in a function that keeps a frame pointer.
static uint64_t fixed_bottom(const struct code_facts *facts, uint64_t frame_pointer) {
  uint64_t bottom = frame_pointer - facts->fixed_size;
  if (!facts->realigns.alignment || facts->copies_return_address)
    return bottom;
  uint64_t before = frame_pointer + facts->frame_pointer_depth - facts->realigns.size;
  return bottom - before % facts->realigns.alignment;
}

// Locals are placed by the registers of the function's body, which an epilogue has undone.
static struct registers body_registers(const struct frame *frame) {
  struct registers registers = frame_registers(frame);
  const struct code_facts *facts = site_facts(frame->site);
  bool ignores_frame_pointer =
      site_is_based_on(frame->site, REGISTER_SP) || frame->site->has_stale_rules;
  if (facts->body_size)
    register_set(&registers, REGISTER_SP, frame->cfa - facts->body_size);
  else if (ignores_frame_pointer && facts->keeps_frame_pointer)
    register_forget(&registers, REGISTER_SP);
  uint64_t realigned = frame->cfa ? site_realigned_frame_pointer(frame->site, frame->cfa) : 0;
  if (realigned)
    register_set(&registers, REGISTER_FP, realigned);
  else if (facts->keeps_frame_pointer && ignores_frame_pointer)
    register_set(&registers, REGISTER_FP, frame->cfa - facts->frame_pointer_depth);
  // Having realigned below its frame pointer, a function counts from the stack pointer or, if
  // that moves, the base pointer.
  if (facts->realigns.alignment && !facts->copies_return_address &&
      register_known(&registers, REGISTER_FP))
    register_set(&registers,
                 facts->allocates ? site_arch(frame->site)->abi.base_pointer : REGISTER_SP,
                 fixed_bottom(facts, registers.value[REGISTER_FP]));
  return registers;
}

size_t frame_read_locals(const struct frame *frame, struct sym_local **locals) {
  struct registers registers = body_registers(frame);
  struct site *site = frame->site;
  if (!site->file)
    return 0;
  return sym_file_locals(site->file, site_file_address(site), &site_arch(site)->abi, &registers,
                         frame->cfa, locals);
}

uint64_t frame_allocated_end(const struct frame *frame) {
  struct registers registers = body_registers(frame);
  const struct code_facts *facts = site_facts(frame->site);
  bool is_known = facts->allocates && register_known(&registers, REGISTER_FP);
  return is_known ? fixed_bottom(facts, registers.value[REGISTER_FP]) : 0;
}

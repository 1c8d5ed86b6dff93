#include "coredump/arch/flow/layout.h"

// Registers are numbered so that this prefers the stack pointer, and then those that outlast a
// call.
static unsigned find_register(const struct machine *machine, enum value_kind kind) {
  for (unsigned number = REGISTER_SP; number < machine->arch->abi.count; number++)
    if (machine->values[number].kind == kind)
      return number;
  return NO_REGISTER;
}

static bool fits(uint64_t offset) {
  return (int64_t)offset == (int32_t)offset;
}

// The psABIs ask the outermost frame to clear the frame pointer. No function that has a caller
// does so without saving it.
static bool is_outermost(const struct machine *machine) {
  struct value frame_pointer = machine->values[REGISTER_FP];
  return machine->footing == FOOTING_FOLLOWED && frame_pointer.kind == VALUE_CONSTANT &&
         !frame_pointer.number && machine->saved[REGISTER_FP].where == LOST &&
         !machine->saved[REGISTER_FP].slot.kind;
}

static void place_saved(const struct machine *machine, struct frame_layout *layout) {
  struct value frame_pointer = machine->values[REGISTER_FP];
  for (unsigned number = 0; number < KEPT_REGISTERS; number++) {
    struct value slot = machine->saved[number].slot;
    bool floats = slot.kind == VALUE_FLOATING;
    uint64_t offset = slot.number - (floats ? frame_pointer.number : 0);
    if (machine->saved[number].where != SAVED || !slot.kind || !fits(offset) ||
        (floats && frame_pointer.kind != VALUE_FLOATING))
      continue;
    layout->saved |= REGISTER_BIT(number);
    layout->saved_by_frame_pointer |= floats ? REGISTER_BIT(number) : 0;
    layout->offsets[number] = (int32_t)offset;
  }
}

struct frame_layout layout_of_state(const struct machine *machine) {
  const struct arch *arch = machine->arch;
  struct frame_layout layout = {
      .is_guess = machine->footing > FOOTING_CONFIRMED,
      .is_outermost = is_outermost(machine),
      .base = find_register(machine, VALUE_IN_FRAME),
      .intact = machine->intact,
  };
  uint64_t offset = -machine_value(machine, layout.base).number;
  struct value frame_pointer = machine->values[REGISTER_FP];
  if (layout.base > REGISTER_FP && machine->cfa_slot.kind && frame_pointer.kind == VALUE_FLOATING) {
    layout.base = REGISTER_FP;
    layout.loads_cfa = true;
    offset = machine->cfa_slot.number - frame_pointer.number;
  }
  layout.cfa_offset = (int32_t)offset;
  place_saved(machine, &layout);
  layout.known = layout.base != NO_REGISTER && fits(offset) && !layout.is_outermost &&
                 (layout.saved | layout.intact) >> arch->abi.return_address & 1 &&
                 (layout.base != REGISTER_SP || layout.cfa_offset >= (int32_t)arch->pushed_by_call);
  return layout;
}

struct frame_layout layout_in_flow(const struct flow *flow, uint64_t address) {
  const struct flow_point *point = flow_find(flow, address);
  if (!point || !point->is_reached)
    return (struct frame_layout){0};
  struct machine machine = flow_state(point);
  return layout_of_state(&machine);
}

uint64_t layout_slot(const struct frame_layout *layout, const struct registers *registers,
                     uint64_t cfa, unsigned number) {
  if (!(layout->saved >> number & 1))
    return 0;
  uint64_t offset = (uint64_t)(int64_t)layout->offsets[number];
  if (!(layout->saved_by_frame_pointer >> number & 1))
    return cfa + offset;
  return register_known(registers, REGISTER_FP) ? registers->value[REGISTER_FP] + offset : 0;
}

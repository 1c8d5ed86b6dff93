#include "coredump/arch/flow/machine.h"

static const struct value unknown;

static bool are_equal(struct value a, struct value b) {
  return a.kind == b.kind && a.number == b.number;
}

static uint64_t kept_by_callee(const struct arch *arch) {
  return arch->abi.callee_saved | REGISTER_BIT(arch->abi.return_address);
}

struct machine machine_on_entry(const struct arch *arch) {
  struct machine machine = {arch, .intact = kept_by_callee(arch) & ~REGISTER_BIT(REGISTER_PC)};
  machine.values[REGISTER_SP] = (struct value){VALUE_IN_FRAME, -arch->pushed_by_call};
  if (arch->pushed_by_call)
    machine.saved[REGISTER_PC] = (struct saved_register){SAVED, machine.values[REGISTER_SP]};
  return machine;
}

struct machine machine_with_frame(const struct arch *arch, int64_t size) {
  struct machine machine = machine_on_entry(arch);
  machine.values[REGISTER_SP] =
      size == SIZE_VARIES ? unknown : (struct value){VALUE_IN_FRAME, -(uint64_t)size};
  machine.intact = 0;
  for (unsigned number = 0; number < KEPT_REGISTERS; number++)
    machine.saved[number].where = number == arch->abi.return_address ? SAVED : LOST;
  return machine;
}

struct value machine_value(const struct machine *machine, unsigned number) {
  return number == NO_REGISTER ? (struct value){VALUE_CONSTANT, 0} : machine->values[number];
}

struct value machine_sum(const struct machine *machine, const struct operation *operation) {
  struct value base = machine_value(machine, operation->base);
  struct value index = machine_value(machine, operation->index);
  uint64_t amount = operation->amount + index.number * (uint64_t)(int64_t)operation->scale;
  if (index.kind == VALUE_CONSTANT && (base.kind == VALUE_CONSTANT || value_is_on_stack(base)))
    return (struct value){base.kind, base.number + amount};
  if (index.kind == VALUE_CONSTANT && !amount)
    return base;
  bool has_constant = base.kind == VALUE_CONSTANT || index.kind == VALUE_CONSTANT;
  return operation->index != NO_REGISTER && has_constant ? (struct value){VALUE_INDEXED, 0}
                                                         : unknown;
}

static struct saved_register *saved_register(struct machine *machine, unsigned number) {
  return kept_by_callee(machine->arch) >> number & 1 ? &machine->saved[number] : NULL;
}

static void set(struct machine *machine, unsigned number, struct value value) {
  struct saved_register *saved = saved_register(machine, number);
  if (number != NO_REGISTER)
    machine->values[number] = value;
  machine->intact &= ~REGISTER_BIT(number);
  if (saved && is_in_register(*saved))
    saved->where = saved->where == RELOADED ? SAVED : LOST;
}

static struct value word_at(const struct machine *machine, struct value address) {
  switch (address.kind) {
  case VALUE_CONSTANT:
    return (struct value){VALUE_FROM_GLOBAL, address.number};
  case VALUE_FROM_GLOBAL:
    return (struct value){VALUE_FROM_POINTER, address.number};
  case VALUE_IN_FRAME:
    return (struct value){VALUE_FROM_FRAME, address.number};
  case VALUE_FLOATING:
    return are_equal(address, machine->cfa_slot)
               ? (struct value){VALUE_IN_FRAME, 0}
               : (struct value){VALUE_FROM_FLOATING, address.number};
  default:
    return unknown;
  }
}

// Where the stack pointer is not known, any word that it addresses may be the slot.
static bool may_be_slot(const struct saved_register *saved, const struct operation *operation,
                        struct value address) {
  if (!value_is_on_stack(address))
    return operation->base == REGISTER_SP;
  return saved->slot.kind != address.kind || saved->slot.number == address.number;
}

static void store(struct machine *machine, const struct operation *operation) {
  struct saved_register *saved = saved_register(machine, operation->data);
  struct value address = machine_sum(machine, operation);
  if (saved && is_in_register(*saved) && may_be_slot(saved, operation, address))
    *saved = (struct saved_register){SAVED, value_is_on_stack(address) ? address : unknown};
  if (address.kind == VALUE_FLOATING && !machine->cfa_slot.kind &&
      are_equal(machine_value(machine, operation->data), (struct value){VALUE_IN_FRAME, 0}))
    machine->cfa_slot = address;
}

static void load(struct machine *machine, const struct operation *operation) {
  struct saved_register *saved = saved_register(machine, operation->data);
  struct value address = machine_sum(machine, operation);
  set(machine, operation->data, word_at(machine, address));
  if (saved && saved->where == SAVED && may_be_slot(saved, operation, address)) {
    saved->where = RELOADED;
    // A switch of stacks loads the same registers, but with another fiber's values.
    if (value_is_on_stack(address) || !value_is_on_stack(saved->slot))
      machine->intact |= REGISTER_BIT(operation->data);
  }
}

// Floating addresses all count from one place, so a second realignment is not followed.
static struct value align(const struct machine *machine, const struct operation *operation) {
  struct value base = machine_value(machine, operation->base);
  for (unsigned number = 0; number < MAX_REGISTERS; number++)
    if (machine->values[number].kind == VALUE_FLOATING)
      return unknown;
  return operation->data == REGISTER_SP && base.kind == VALUE_IN_FRAME
             ? (struct value){VALUE_FLOATING, base.number}
             : unknown;
}

static struct value insert(struct value old, const struct operation *operation) {
  uint64_t kept = old.number & ~((uint64_t)UINT16_MAX << operation->scale);
  return old.kind == VALUE_CONSTANT ? (struct value){old.kind, kept | operation->amount} : unknown;
}

uint64_t machine_clobbered(const struct arch *arch, const struct effect *effect) {
  uint64_t spared = effect->calls_hook ? REGISTER_BIT(arch->result_register) : 0;
  for (unsigned i = 0; spared && i < ARGUMENT_REGISTERS; i++)
    spared |= REGISTER_BIT(arch->argument_registers[i]);
  return effect->clobbered & ~spared;
}

void machine_execute(struct machine *machine, const struct effect *effect) {
  for (size_t i = 0; i < effect->operation_count; i++) {
    const struct operation *operation = &effect->operations[i];
    if (operation->kind == OPERATION_SET)
      set(machine, operation->data, machine_sum(machine, operation));
    else if (operation->kind == OPERATION_LOAD)
      load(machine, operation);
    else if (operation->kind == OPERATION_STORE)
      store(machine, operation);
    else if (operation->kind == OPERATION_ALIGN)
      set(machine, operation->data, align(machine, operation));
    else
      set(machine, operation->data, insert(machine_value(machine, operation->data), operation));
  }
  for (uint64_t left = machine_clobbered(machine->arch, effect); left; left &= left - 1)
    set(machine, (unsigned)__builtin_ctzll(left), unknown);
}

// Each of these changes a state only towards knowing less, so that a flow comes to rest.

static bool join_value(struct value *known, struct value other) {
  bool changes = known->kind && !are_equal(*known, other);
  if (changes)
    *known = unknown;
  return changes;
}

static bool join_saved(struct saved_register *known, struct saved_register other) {
  static const enum whereabouts joined[][LOST + 1] = {
      [NOT_SAVED] = {NOT_SAVED, LOST, RELOADED, LOST},
      [SAVED] = {LOST, SAVED, SAVED, LOST},
      [RELOADED] = {RELOADED, SAVED, RELOADED, LOST},
      [LOST] = {LOST, LOST, LOST, LOST},
  };
  enum whereabouts before = known->where;
  known->where = joined[before][other.where];
  if (before == NOT_SAVED)
    known->slot = other.slot;
  bool moved = other.where != NOT_SAVED && join_value(&known->slot, other.slot);
  return moved || known->where != before;
}

bool machine_join(struct machine *machine, const struct machine *other) {
  bool changed = machine->intact & ~other->intact;
  machine->intact &= other->intact;
  changed |= join_value(&machine->cfa_slot, other->cfa_slot);
  for (unsigned number = 0; number < machine->arch->abi.count; number++)
    changed |= join_value(&machine->values[number], other->values[number]);
  for (unsigned number = 0; number < KEPT_REGISTERS; number++)
    changed |= join_saved(&machine->saved[number], other->saved[number]);
  return changed;
}

bool machine_may_leave(const struct machine *machine) {
  const struct arch *arch = machine->arch;
  return machine_frame_size(machine) == (int32_t)arch->pushed_by_call &&
         (arch->pushed_by_call || is_in_register(machine->saved[arch->abi.return_address]));
}

bool machine_jumps_by_table(const struct machine *machine, const struct effect *jump) {
  const struct arch *arch = machine->arch;
  bool has_frame = arch->pushed_by_call ? !machine_may_leave(machine)
                                        : machine->saved[arch->abi.return_address].where == SAVED;
  return jump->control == CONTROL_JUMP && !jump->target &&
         (has_frame || machine_value(machine, jump->pointer).kind == VALUE_INDEXED);
}

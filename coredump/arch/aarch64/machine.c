#include "coredump/arch/aarch64/machine.h"

enum {
  CALL_CLOBBERED = (1 << 19) - 1, // x0 to x18
};

static const struct value unknown;

static struct value in_frame(int32_t depth) {
  return (struct value){VALUE_IN_FRAME, -(uint64_t)depth};
}

// SIZE_VARIES unless the value is an address at or below the CFA.
static int32_t depth_of(struct value value) {
  return value.kind == VALUE_IN_FRAME && -value.number <= INT32_MAX ? (int32_t)-value.number
                                                                    : SIZE_VARIES;
}

struct value machine_value(const struct machine *machine, unsigned number) {
  const struct frame_state *frame = &machine->frame;
  if (number == A64_SP)
    return frame->size == SIZE_VARIES ? unknown : in_frame(frame->size);
  if (number == A64_FP && frame->record_depth)
    return in_frame(frame->record_depth);
  return number < A64_SP ? machine->values[number] : (struct value){VALUE_CONSTANT, 0};
}

static struct value add(struct value value, uint64_t amount) {
  if (value.kind == VALUE_CONSTANT || value.kind == VALUE_IN_FRAME)
    return (struct value){value.kind, value.number + amount};
  return amount ? unknown : value;
}

static struct value sum(const struct machine *machine, const struct a64_instruction *instruction) {
  struct value base = machine_value(machine, instruction->base);
  struct value index = machine_value(machine, instruction->index);
  if (index.kind == VALUE_CONSTANT)
    return add(base, instruction->immediate + a64_index_value(instruction, index.number));
  return base.kind == VALUE_CONSTANT ? (struct value){VALUE_INDEXED, 0} : unknown;
}

struct value machine_address(const struct machine *machine,
                             const struct a64_instruction *instruction) {
  if (!instruction->size)
    return unknown;
  return instruction->writeback == A64_POST_INDEX ? machine_value(machine, instruction->base)
                                                  : sum(machine, instruction);
}

// Only a jump with the return address in its register can be a tail call.
bool machine_jumps_by_table(const struct machine *machine, const struct a64_instruction *jump) {
  return jump->base != A64_NONE && (machine->frame.link.where == SAVED ||
                                    machine_value(machine, jump->base).kind == VALUE_INDEXED);
}

static struct saved_register *saved_register(struct machine *machine, unsigned number) {
  if (number == A64_FP)
    return &machine->frame.frame_pointer;
  return number == A64_LINK ? &machine->frame.link : NULL;
}

static void set(struct machine *machine, unsigned number, struct value value) {
  struct frame_state *frame = &machine->frame;
  struct saved_register *saved = saved_register(machine, number);
  if (number == A64_SP)
    frame->size = depth_of(value);
  else if (number < A64_SP)
    machine->values[number] = value;
  if (number == A64_FP)
    frame->record_depth = depth_of(value) == saved->depth ? saved->depth : 0;
  if (saved && is_in_register(*saved))
    saved->where = saved->where == RELOADED ? SAVED : LOST;
}

static struct value word_at(struct value address) {
  switch (address.kind) {
  case VALUE_CONSTANT:
    return (struct value){VALUE_FROM_GLOBAL, address.number};
  case VALUE_FROM_GLOBAL:
    return (struct value){VALUE_FROM_POINTER, address.number};
  case VALUE_IN_FRAME:
    return (struct value){VALUE_FROM_FRAME, address.number};
  default:
    return unknown;
  }
}

static void transfer_word(struct machine *machine, const struct a64_instruction *instruction,
                          unsigned number, struct value address) {
  struct saved_register *saved = saved_register(machine, number);
  int32_t depth = depth_of(address);
  bool is_on_stack = depth > 0 || instruction->base == A64_SP;
  if (instruction->operation == A64_STORE) {
    if (saved && is_in_register(*saved) && is_on_stack && (!saved->depth || saved->depth == depth))
      *saved = (struct saved_register){SAVED, depth > 0 ? depth : 0};
    return;
  }
  set(machine, number, word_at(address));
  if (saved && saved->where == SAVED && is_on_stack &&
      (depth == SIZE_VARIES || !saved->depth || saved->depth == depth))
    saved->where = RELOADED;
}

// Returns the registers that it has set.
static uint32_t transfer(struct machine *machine, const struct a64_instruction *instruction) {
  struct value address = machine_address(machine, instruction);
  unsigned count = instruction->second_data == A64_NONE ? 1 : 2;
  uint32_t done = 0;
  if (instruction->writeback) {
    set(machine, instruction->base, sum(machine, instruction));
    done |= a64_bit(instruction->base);
  }
  if (instruction->size != count * WORD_BYTES)
    return done;
  transfer_word(machine, instruction, instruction->data, address);
  transfer_word(machine, instruction, instruction->second_data, add(address, WORD_BYTES));
  bool loads = instruction->operation == A64_LOAD;
  return done | (loads ? a64_bit(instruction->data) | a64_bit(instruction->second_data) : 0);
}

static struct value result(const struct machine *machine,
                           const struct a64_instruction *instruction) {
  struct value old = machine_value(machine, instruction->data);
  uint64_t kept = old.number & ~(UINT64_C(0xffff) << instruction->shift);
  switch (instruction->operation) {
  case A64_PAGE:
  case A64_CONSTANT:
    return (struct value){VALUE_CONSTANT, instruction->immediate};
  case A64_INSERT:
    return old.kind == VALUE_CONSTANT ? (struct value){old.kind, kept | instruction->immediate}
                                      : unknown;
  case A64_ADD:
    return sum(machine, instruction);
  default:
    return unknown;
  }
}

void machine_execute(struct machine *machine, const struct a64_instruction *instruction) {
  uint32_t left = instruction->written;
  if (instruction->operation == A64_LOAD || instruction->operation == A64_STORE) {
    left &= ~transfer(machine, instruction);
  } else if (instruction->operation == A64_CALL) {
    left |= CALL_CLOBBERED;
  } else if (left & a64_bit(instruction->data)) {
    set(machine, instruction->data, result(machine, instruction));
    left &= ~a64_bit(instruction->data);
  }
  for (; left; left &= left - 1)
    set(machine, (unsigned)__builtin_ctz(left), unknown);
}

// What an instruction does to the general registers and the stack.
#include "coredump/arch/aarch64/decode.h"

enum {
  CALL_CLOBBERED = (1 << 19) - 1, // x0 to x18
};

#define NOP UINT32_C(0xd503201f)

// Returns the register that the operation sets, as a bit of `written`.
static uint32_t add_sum(struct effect *effect, enum operation_kind kind, unsigned data,
                        const struct a64_instruction *instruction, uint64_t offset) {
  struct operation *sum =
      effect_add(effect, kind, a64_register_number(data), a64_register_number(instruction->base),
                 instruction->immediate + offset);
  sum->index = (uint8_t)a64_register_number(instruction->index);
  sum->scale = (int32_t)a64_index_value(instruction, 1);
  return kind == OPERATION_STORE ? 0 : a64_bit(data);
}

static uint32_t add_transfer(struct effect *effect, const struct a64_instruction *instruction) {
  enum operation_kind kind = instruction->operation == A64_LOAD ? OPERATION_LOAD : OPERATION_STORE;
  unsigned count = instruction->second_data == A64_NONE ? 1 : 2;
  uint64_t offset = instruction->writeback == A64_POST_INDEX ? -instruction->immediate : 0;
  uint32_t done = 0;
  // A load of its own base register must come last.
  bool is_reversed = instruction->data == instruction->base;
  for (unsigned i = 0; i < count && instruction->size == count * WORD_BYTES; i++) {
    unsigned which = is_reversed ? count - 1 - i : i;
    done |= add_sum(effect, kind, which ? instruction->second_data : instruction->data, instruction,
                    offset + (uint64_t)which * WORD_BYTES);
  }
  if (instruction->writeback)
    done |= add_sum(effect, OPERATION_SET, instruction->base, instruction, 0);
  return done;
}

// A loop that probes a large frame ends with CMP SP, Xn and B.NE, when the two are equal.
static bool ends_probing(const struct a64_instruction *instruction, uint32_t next_word) {
  return (instruction->word & 0xffe0ffff) == 0xeb2063ff && (next_word & 0xff80001f) == 0x54800001;
}

static uint32_t add_operations(struct effect *effect, const struct a64_instruction *instruction) {
  unsigned data = a64_register_number(instruction->data);
  switch (instruction->operation) {
  case A64_LOAD:
  case A64_STORE:
    return add_transfer(effect, instruction);
  case A64_ADD:
    return add_sum(effect, OPERATION_SET, instruction->data, instruction, 0);
  case A64_PAGE:
  case A64_CONSTANT:
    effect_add(effect, OPERATION_SET, data, NO_REGISTER, instruction->immediate);
    break;
  case A64_INSERT:
    effect_add(effect, OPERATION_INSERT, data, data, instruction->immediate)->scale =
        (int32_t)instruction->shift;
    break;
  case A64_MASK:
    effect_add(effect, OPERATION_ALIGN, data, a64_register_number(instruction->base), 0);
    break;
  default:
    return 0;
  }
  return a64_bit(instruction->data);
}

static enum control control_of(const struct a64_instruction *instruction) {
  switch (instruction->operation) {
  case A64_CALL:
    return CONTROL_CALL;
  case A64_JUMP:
    return CONTROL_JUMP;
  case A64_CONDITIONAL_JUMP:
    return CONTROL_BRANCH;
  case A64_RETURN:
    return CONTROL_RETURN;
  case A64_TRAP:
    return instruction->word ? CONTROL_TRAP : CONTROL_FILLER;
  default:
    return instruction->word == NOP ? CONTROL_PADDING : CONTROL_NEXT;
  }
}

void a64_describe(const uint8_t *bytes, size_t size, uint64_t address, struct effect *effect) {
  *effect = (struct effect){address, (address | (A64_BYTES - 1)) + 1, CONTROL_FILLER,
                            .pointer = NO_REGISTER};
  if (address % A64_BYTES || size < A64_BYTES)
    return;
  struct function_code code = {{address, address + size - size % A64_BYTES}, .bytes = bytes};
  struct a64_instruction instruction = a64_decode_in(&code, address);
  uint32_t next_word = 0;
  if (range_holds(code.range, effect->next))
    memcpy(&next_word, bytes + A64_BYTES, sizeof next_word);
  uint32_t left = instruction.written & ~add_operations(effect, &instruction);
  if (ends_probing(&instruction, next_word))
    effect_add(effect, OPERATION_SET, AARCH64_SP, a64_register_number(instruction.index), 0);
  effect->control = control_of(&instruction);
  if (a64_is_branch(&instruction)) {
    effect->target = a64_branch_target(&instruction);
    effect->pointer = (uint8_t)a64_register_number(instruction.base);
  }
  if (effect->control == CONTROL_CALL) {
    effect->calls_hook = a64_slot_nop_follows(&code, address);
    left |= CALL_CLOBBERED;
  }
  for (; left; left &= left - 1)
    effect->clobbered |= REGISTER_BIT(a64_register_number((unsigned)__builtin_ctz(left)));
}

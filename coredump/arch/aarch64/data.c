// What an instruction does to pointers and lengths.
#include "coredump/arch/aarch64/decode.h"

// Adds a step with the instruction's own sum.
static struct data_step *add_sum(struct data_effect *out, enum data_step_kind kind, unsigned data,
                                 const struct a64_instruction *instruction, uint64_t offset) {
  struct data_step *step = data_add(out, kind, data, a64_register_number(instruction->base),
                                    instruction->immediate + offset);
  step->index = (uint8_t)a64_register_number(instruction->index);
  step->scale = (int32_t)a64_index_value(instruction, 1);
  return step;
}

static void add_transfer(struct data_effect *out, const struct a64_instruction *instruction) {
  bool loads = instruction->operation == A64_LOAD;
  unsigned count = instruction->second_data == A64_NONE ? 1 : 2, size = instruction->size / count;
  uint64_t offset = instruction->writeback == A64_POST_INDEX ? -instruction->immediate : 0;
  if (!loads && (instruction->data == A64_ZERO || instruction->second_data == A64_ZERO))
    data_add(out, DATA_SET, REGISTER_TEMPORARY, NO_REGISTER, 0);
  for (unsigned i = 0; i < count; i++) {
    // A load of its own base register must come last.
    unsigned which = instruction->data == instruction->base ? count - 1 - i : i;
    unsigned data = which ? instruction->second_data : instruction->data;
    add_sum(out, loads ? DATA_LOAD : DATA_STORE,
            data == A64_ZERO ? REGISTER_TEMPORARY : a64_register_number(data), instruction,
            offset + (uint64_t)which * size)
        ->size = (uint16_t)size;
  }
  unsigned base = a64_register_number(instruction->base);
  if (instruction->writeback)
    add_sum(out, DATA_SET, base, instruction, 0);
  else if (instruction->data == A64_NONE && instruction->written) // as ST1 does
    data_add(out, DATA_SET, base, base, instruction->size);
}

static void set_condition(struct data_effect *out, uint32_t code) {
  static const uint8_t conditions[8] = {[0] = CONDITION_EQUAL,
                                        [1] = CONDITION_AT_LEAST,
                                        [4] = CONDITION_ABOVE,
                                        [5] = CONDITION_AT_LEAST,
                                        [6] = CONDITION_ABOVE};
  out->condition = conditions[code >> 1] ? conditions[code >> 1] ^ (code & 1) : CONDITION_OTHER;
  out->is_signed = code >= 0xa;
}

// ADD and SUB of either width, with an immediate or a register, and CMP.
static void add_addition(struct data_effect *out, struct a64_instruction instruction) {
  uint32_t word = instruction.word;
  if ((word & 0x1f200000) == 0x0b000000) {
    instruction.shift = a64_field(word, 22, 2) ? 0 : a64_field(word, 10, 4);
  } else if ((word & 0x1f200000) == 0x0b200000) {
    instruction.base = a64_field(word, 5, 5);
    instruction.shift = a64_field(word, 10, 3);
  }
  out->sets_flags = a64_field(word, 29, 1);
  if (out->sets_flags) {
    struct data_step *step =
        add_sum(out, DATA_COMPARE, a64_register_number(instruction.base), &instruction, 0);
    step->base = NO_REGISTER;
    step->amount = -step->amount;
    step->scale = -step->scale;
  }
  add_sum(out, DATA_SET, a64_register_number(instruction.data), &instruction, 0);
}

// False if the instruction is none of those that are followed.
static bool add_arithmetic(struct data_effect *out, const struct a64_instruction *instruction) {
  uint32_t word = instruction->word;
  unsigned data = a64_register_number(a64_register_or_zero(word, 0));
  unsigned first = a64_register_number(a64_register_or_zero(word, 5));
  unsigned second = a64_register_number(a64_register_or_zero(word, 16));
  unsigned rotation = a64_field(word, 16, 6), top = a64_field(word, 10, 6);
  bool moves_bits = (word & 0x3f800000) == 0x13000000; // SBFM, UBFM
  if ((word & 0x1f800000) == 0x11000000 || (word & 0x1f000000) == 0x0b000000) {
    add_addition(out, *instruction);
  } else if ((word & 0x7fe0ffe0) == 0x2a0003e0) { // MOV
    data_add(out, DATA_SET, data, second, 0);
  } else if ((word & 0x7f800000) == 0x32000000) { // ORR
    data_add_low_bits(out, data, first, instruction->immediate);
  } else if ((word & 0x7fe00c00) == 0x1a800000) { // CSEL
    data_add(out, DATA_CHOOSE, data, first, 0)->index = (uint8_t)second;
    set_condition(out, a64_field(word, 12, 4));
  } else if (moves_bits && (rotation ? top < rotation : top == 31)) { // SXTW, LSL, SBFIZ
    struct data_step *step = data_add(out, DATA_SET, data, NO_REGISTER, 0);
    step->index = (uint8_t)first;
    step->scale = 1 << (-rotation & 15);
  } else if ((word & 0x7f807c00) == 0x53007c00 && top >> 5 == word >> 31) { // LSR
    data_add(out, DATA_SHIFT, data, first, rotation);
  } else if ((word & 0x7f608000) == 0x1b000000 || (word & 0xff608000) == 0x9b200000) { // MADD
    data_add(out, DATA_FORGET, REGISTER_TEMPORARY, NO_REGISTER, 0);
    data_add(out, DATA_SET, data, a64_register_number(a64_register_or_zero(word, 10)), 0)->index =
        REGISTER_TEMPORARY;
  } else if ((word & 0xfff7fc00) == 0x9ea70000 || (word & 0xfffffc00) == 0x9e670000 ||
             (word & 0xffefec00) == 0x4e080c00) { // FMOV, INS, DUP
    data_add(out, DATA_LEAK, first, NO_REGISTER, 0);
  }
  return out->step_count;
}

static bool add_steps(struct data_effect *out, const struct a64_instruction *instruction) {
  unsigned data = a64_register_number(instruction->data);
  switch (instruction->operation) {
  case A64_LOAD:
  case A64_STORE:
    if (instruction->size && !instruction->needs_alignment)
      add_transfer(out, instruction);
    return out->step_count;
  case A64_COPY:
  case A64_FILL:
    *data_add(out, DATA_STORE, NO_REGISTER, NO_REGISTER, 0) =
        (struct data_step){DATA_STORE,
                           NO_REGISTER,
                           (uint8_t)data,
                           NO_REGISTER,
                           (uint8_t)a64_register_number(instruction->index),
                           .size = 1};
    return false;
  case A64_PAGE:
  case A64_CONSTANT:
    return data_add(out, DATA_SET, data, NO_REGISTER, instruction->immediate);
  case A64_INSERT:
    data_add(out, DATA_MASK, data, data, ~((uint64_t)UINT16_MAX << instruction->shift));
    return data_add(out, DATA_SET, data, data, instruction->immediate);
  case A64_MASK:
    return data_add(out, DATA_MASK, data, a64_register_number(instruction->base),
                    instruction->immediate);
  default:
    return add_arithmetic(out, instruction);
  }
}

void a64_describe_data(const uint8_t *bytes, size_t size, uint64_t address,
                       struct data_effect *out) {
  *out = (struct data_effect){0};
  a64_describe(bytes, size, address, &out->effect);
  if (effect_is_padding(&out->effect))
    return;
  struct function_code code = {{address, address + A64_BYTES}, .bytes = bytes};
  struct a64_instruction instruction = a64_decode_in(&code, address);
  uint32_t word = instruction.word;
  if ((word & 0xff000000) == 0x54000000)
    set_condition(out, a64_field(word, 0, 4));
  // ANDS, with an immediate or a register; CCMP and CCMN; FCMP.
  out->sets_flags = (word & 0x7f800000) == 0x72000000 || (word & 0x7f000000) == 0x6a000000 ||
                    (word & 0x3fe00000) == 0x3a400000 || (word & 0xff20fc00) == 0x1e202000;
  if (out->effect.control != CONTROL_NEXT)
    return;
  bool ends_probing = (word & 0xffe0ffff) == 0xeb2063ff && out->effect.operation_count;
  if (ends_probing)
    data_add_operations(out);
  else if (add_steps(out, &instruction))
    out->effect.clobbered = 0;
}

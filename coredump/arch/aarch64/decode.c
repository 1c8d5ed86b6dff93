// Branches, and sums in the general registers. The groups are those of the Arm Architecture
// Reference Manual's "A64 instruction set encoding".
#include "coredump/arch/aarch64/decode.h"

#include "runtime/abi/hooks.h"

#include <string.h>

enum {
  PAGE_SHIFT = 12,
  ZERO_BLOCK_BYTES = 64, // that DC ZVA clears, on nearly every processor
};

static bool is_wide(uint32_t word) {
  return word >> 31;
}

static uint64_t narrow(uint32_t word, uint64_t value) {
  return is_wide(word) ? value : (uint32_t)value;
}

// A run of ones, rotated within an element that is repeated.
static uint64_t logical_immediate(uint32_t word) {
  uint32_t ones = a64_field(word, 10, 6), sizes = a64_field(word, 22, 1) << 6 | (~ones & 0x3f);
  unsigned size = 1U << (31 - __builtin_clz(sizes | 1));
  unsigned rotation = a64_field(word, 16, 6) & (size - 1);
  uint64_t value = UINT64_MAX >> (63 - (ones & (size - 1)));
  for (; size < 64; size *= 2)
    value |= value << size;
  return narrow(word, value >> rotation | value << (-rotation & 63));
}

static void decode_address(struct a64_instruction *out) {
  uint64_t offset = a64_signed_field(out->word, 5, 19) << 2 | a64_field(out->word, 29, 2);
  bool is_page = out->word >> 31;
  out->operation = is_page ? A64_PAGE : A64_CONSTANT;
  out->immediate =
      is_page ? ((out->address >> PAGE_SHIFT) + offset) << PAGE_SHIFT : out->address + offset;
}

static void decode_wide_move(struct a64_instruction *out) {
  uint32_t word = out->word, opcode = a64_field(word, 29, 2);
  out->shift = 16 * a64_field(word, 21, 2);
  uint64_t value = (uint64_t)a64_field(word, 5, 16) << out->shift;
  out->operation = opcode == 3 ? A64_INSERT : A64_CONSTANT;
  out->immediate = narrow(word, opcode == 0 ? ~value : value);
}

static void decode_immediate(struct a64_instruction *out) {
  uint32_t word = out->word, opcode = a64_field(word, 29, 2);
  bool sets_flags = opcode & 1, subtracts = opcode & 2;
  out->data = a64_register_or_zero(word, 0);
  switch (a64_field(word, 23, 3)) {
  case 0:
  case 1: // ADR, ADRP
    decode_address(out);
    break;
  case 2: // ADD, SUB
    out->operation = is_wide(word) ? A64_ADD : A64_OTHER;
    out->data = sets_flags ? out->data : a64_field(word, 0, 5);
    out->base = a64_field(word, 5, 5);
    out->immediate = (uint64_t)a64_field(word, 10, 12) << 12 * a64_field(word, 22, 1);
    out->immediate = subtracts ? -out->immediate : out->immediate;
    break;
  case 4: // AND, ORR, EOR, ANDS
    out->data = opcode == 3 ? out->data : a64_field(word, 0, 5);
    out->base = a64_register_or_zero(word, 5);
    out->immediate = logical_immediate(word);
    if (opcode == 0 || (opcode == 1 && out->base == A64_ZERO))
      out->operation = opcode ? A64_CONSTANT : A64_MASK;
    break;
  case 5: // MOVN, MOVZ, MOVK
    decode_wide_move(out);
    break;
  default:
    break;
  }
  out->written = a64_bit(out->data);
}

static void decode_register(struct a64_instruction *out) {
  uint32_t word = out->word;
  out->data = a64_register_or_zero(word, 0);
  out->base = a64_register_or_zero(word, 5);
  out->index = a64_register_or_zero(word, 16);
  if ((word & 0xffe0fc00) == 0xeb000000 || (word & 0xffe0fc00) == 0xca000000) { // SUBS, EOR
    out->operation = A64_COMPARE;
  } else if ((word & 0xffe0ffe0) == 0xaa0003e0) { // MOV
    out->operation = A64_ADD;
    out->base = out->index;
    out->index = A64_NONE;
  } else if ((word & 0xbfe00000) == 0x8b000000) { // ADD, SUB, with a left shift
    out->operation = A64_ADD;
    out->shift = a64_field(word, 10, 6);
  } else if ((word & 0xbfe00000) == 0x8b200000) { // ADD, SUB, with an extension
    out->operation = A64_ADD;
    out->data = a64_field(word, 0, 5);
    out->base = a64_field(word, 5, 5);
    out->extension = a64_field(word, 13, 3);
    out->shift = a64_field(word, 10, 3);
  } else if ((word & 0x1fe00000) == 0x1a400000) { // CCMP, CCMN
    out->data = A64_NONE;
  } else if ((word & 0xffffebff) == 0xdac103fe) { // PACIA, PACIB, AUTIA, AUTIB, of X30 by SP
    out->operation = a64_field(word, 12, 1) ? A64_AUTHENTICATE : A64_SIGN;
    out->data = A64_NONE;
  }
  out->subtracts = a64_field(word, 30, 1);
  out->written = a64_bit(out->data);
}

static void set_branch(struct a64_instruction *out, enum a64_operation operation, unsigned lowest,
                       unsigned width) {
  out->operation = operation;
  out->immediate = out->address + a64_signed_field(out->word, lowest, width) * A64_BYTES;
}

static void decode_hint(struct a64_instruction *out) {
  uint32_t number = a64_field(out->word, 5, 7);
  if (number >= 24 && number < 32) // PACIAZ, PACIASP, PACIBZ, PACIBSP, then the same for AUT
    out->operation = number < 28 ? A64_SIGN : A64_AUTHENTICATE;
  else if (number == 40) // CHKFEAT
    out->written = a64_bit(16);
  else
    out->operation = A64_HINT;
}

static void decode_control(struct a64_instruction *out) {
  static const enum a64_operation by_register[] = {A64_JUMP, A64_CALL, A64_RETURN, A64_OTHER};
  uint32_t word = out->word;
  if ((word & 0x7c000000) == 0x14000000) { // B, BL
    set_branch(out, word >> 31 ? A64_CALL : A64_JUMP, 0, 26);
  } else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) {
    set_branch(out, A64_CONDITIONAL_JUMP, 5, 19); // B.cond, CBZ, CBNZ
  } else if ((word & 0x7e000000) == 0x36000000) { // TBZ, TBNZ
    set_branch(out, A64_CONDITIONAL_JUMP, 5, 14);
  } else if ((word & 0x7e000000) == 0x74000000) { // CB<cc>
    set_branch(out, A64_CONDITIONAL_JUMP, 5, 9);
  } else if ((word & 0xfe9ff000) == 0xd61f0000) { // BR, BLR, RET, and those that authenticate
    out->operation = by_register[a64_field(word, 21, 2)];
    out->authenticates = a64_field(word, 11, 1);
    bool names_none = out->authenticates && out->operation == A64_RETURN;
    out->base = names_none ? A64_LINK : a64_register_or_zero(word, 5);
  } else if ((word & 0xff000000) == 0xd4000000) { // SVC; else BRK, HLT and the like
    out->operation = (word & 0xffe0001f) == 0xd4000001 ? A64_SYSTEM_CALL : A64_TRAP;
    out->written = out->operation == A64_SYSTEM_CALL ? a64_bit(0) : 0;
  } else if ((word & 0xfffff01f) == 0xd503201f) {
    decode_hint(out);
  } else if ((word & 0xffffffe0) == 0xd50b7420) { // DC ZVA
    out->operation = A64_STORE;
    out->base = a64_register_or_zero(word, 0);
    out->size = ZERO_BLOCK_BYTES;
  } else if ((word & 0xffe00000) == 0xd5200000) { // MRS, SYSL
    out->written = a64_bit(a64_register_or_zero(word, 0));
  }
  if (out->operation == A64_CALL)
    out->written = a64_bit(A64_LINK);
}

static void decode_vector(struct a64_instruction *out) {
  uint32_t word = out->word, opcode = a64_field(word, 16, 3);
  bool converts = (word & 0x5f20fc00) == 0x1e200000 && opcode != 2 && opcode != 3 && opcode != 7;
  if (converts || (word & 0x5f3e0000) == 0x1e180000 || (word & 0xbfe0ec00) == 0x0e002c00)
    out->written = a64_bit(a64_register_or_zero(word, 0)); // FCVT*, FMOV, SMOV, UMOV
}

// The size of a scalable vector is not in the code.
static void decode_scalable(struct a64_instruction *out) {
  uint32_t word = out->word;
  if (word >> 31)
    out->operation = word >> 29 == 7 ? A64_STORE : A64_LOAD;
  else if ((word & 0xff20f000) == 0x04205000) // ADDVL, ADDPL, RDVL
    out->written = a64_bit(a64_field(word, 0, 5));
  else if ((word & 0xff20e000) == 0x0420e000) // CNTD, INCD and the like
    out->written = a64_bit(a64_register_or_zero(word, 0));
}

struct a64_instruction a64_decode(uint32_t word, uint64_t address) {
  struct a64_instruction out = {address,
                                word,
                                .data = A64_NONE,
                                .second_data = A64_NONE,
                                .base = A64_NONE,
                                .index = A64_NONE,
                                .extension = A64_UXTX};
  uint32_t group = a64_field(word, 25, 4);
  if (word >> 16 == 0) // UDF
    out.operation = A64_TRAP;
  else if (group == 0x2)
    decode_scalable(&out);
  else if ((group & 0xe) == 0x8)
    decode_immediate(&out);
  else if ((group & 0xe) == 0xa)
    decode_control(&out);
  else if ((group & 0x5) == 0x4)
    a64_decode_memory(&out);
  else if ((group & 0x7) == 0x5)
    decode_register(&out);
  else if ((group & 0x7) == 0x7)
    decode_vector(&out);
  return out;
}

uint64_t a64_index_value(const struct a64_instruction *instruction, uint64_t value) {
  unsigned unused = 64 - (8U << (instruction->extension & 3));
  value <<= unused;
  value = instruction->extension & 4 ? (uint64_t)((int64_t)value >> unused) : value >> unused;
  value <<= instruction->shift;
  return instruction->subtracts ? -value : value;
}

bool a64_fetch(const struct code_reader *reader, uint64_t address,
               struct a64_instruction *instruction) {
  uint32_t word;
  if (address % A64_BYTES || !reader->read_code(reader->context, address, &word, sizeof word))
    return false;
  *instruction = a64_decode(word, address);
  return true;
}

struct a64_instruction a64_decode_in(const struct function_code *function, uint64_t address) {
  uint32_t word;
  memcpy(&word, function->bytes + (address - function->range.start), sizeof word);
  return a64_decode(word, address);
}

bool a64_slot_nop_follows(const struct function_code *function, uint64_t address) {
  return range_holds(function->range, address + A64_BYTES) &&
         (a64_decode_in(function, address + A64_BYTES).word & A64_SLOT_NOP_MASK) == A64_SLOT_NOP;
}

#include "runtime/lib/unwind/cfi.h"

#include "runtime/lib/elf/loaded.h"

/* The DW_EH_PE_ encodings of pointers, and the one that linkers give the index's table. */
enum {
  ENCODING_FORMAT = 0x0f,
  ENCODING_RELATIVE = 0x10,
  ENCODING_OF_TABLE = 0x3b,
};

enum instruction {
  CFA_NOP = 0x00,
  CFA_ADVANCE_LOC1 = 0x02,
  CFA_ADVANCE_LOC2 = 0x03,
  CFA_ADVANCE_LOC4 = 0x04,
  CFA_OFFSET_EXTENDED = 0x05,
  CFA_RESTORE_EXTENDED = 0x06,
  CFA_UNDEFINED = 0x07,
  CFA_SAME_VALUE = 0x08,
  CFA_REGISTER = 0x09,
  CFA_REMEMBER_STATE = 0x0a,
  CFA_RESTORE_STATE = 0x0b,
  CFA_DEF_CFA = 0x0c,
  CFA_DEF_CFA_REGISTER = 0x0d,
  CFA_DEF_CFA_OFFSET = 0x0e,
  CFA_DEF_CFA_EXPRESSION = 0x0f,
  CFA_EXPRESSION = 0x10,
  CFA_OFFSET_EXTENDED_SF = 0x11,
  CFA_NEGATE_SIGNED_WITH_PC = 0x2c,
  CFA_NEGATE_SIGNED = 0x2d,
  CFA_GNU_ARGS_SIZE = 0x2e,
  /* These hold an operand in their low six bits. */
  CFA_ADVANCE_LOC = 0x40,
  CFA_OFFSET = 0x80,
  CFA_RESTORE = 0xc0,
};

#define OP_DEREF 0x06
#define OP_BREG0 0x70
#define OP_BREG31 0x8f
#define REMEMBERED_ROWS 2

/* Past its end, a cursor gives zeros. */
struct cursor {
  const uint8_t *at, *end;
};

static uint64_t take_fixed(struct cursor *cursor, unsigned size) {
  uint64_t value = 0;
  for (unsigned i = 0; i < size && cursor->at < cursor->end; i++)
    value |= (uint64_t)*cursor->at++ << 8 * i;
  return value;
}

static int64_t take_leb128(struct cursor *cursor, bool is_signed) {
  uint64_t value = 0, byte;
  unsigned shift = 0;
  do {
    byte = take_fixed(cursor, 1);
    value |= (byte & 0x7f) << shift;
    shift += 7;
  } while (byte & 0x80 && shift < 64);
  return (int64_t)(is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value);
}

static struct cursor take_bytes(struct cursor *cursor, size_t size) {
  struct cursor part = {cursor->at, cursor->at};
  size_t left = (size_t)(cursor->end - cursor->at);
  part.end = cursor->at += size < left ? size : left;
  return part;
}

static struct cursor take_block(struct cursor *cursor) {
  return take_bytes(cursor, (size_t)take_leb128(cursor, false));
}

/* 64-bit toolchains use the formats of four and of eight bytes. */
static uintptr_t take_pointer(struct cursor *cursor, unsigned encoding) {
  uintptr_t base = encoding & ENCODING_RELATIVE ? (uintptr_t)cursor->at : 0;
  if ((encoding & 7) != 3)
    return base + take_fixed(cursor, 8);
  uint32_t value = (uint32_t)take_fixed(cursor, 4);
  return base + (encoding & 8 ? (uintptr_t)(int32_t)value : value);
}

/* A CIE or an FDE, after its length. */
static struct cursor open_record(const uint8_t *start) {
  uint32_t length = (uint32_t)take_fixed(&(struct cursor){start, start + 4}, 4);
  return (struct cursor){start + 4, start + 4 + (length == UINT32_MAX ? 0 : length)};
}

bool shstk_in_module(uintptr_t address) {
  const uint8_t *index;
  return shstk_elf_find_cfi_index(address, &index);
}

/* The last FDE that starts at or below `pc`, from the sorted table of .eh_frame_hdr. */
static const uint8_t *find_fde(uintptr_t pc) {
  const uint8_t *index;
  if (!shstk_elf_find_cfi_index(pc, &index) || !index || index[0] != 1 ||
      index[3] != ENCODING_OF_TABLE)
    return NULL;
  struct cursor header = {index + 4, index + 4 + 2 * sizeof(uint64_t)};
  take_pointer(&header, index[1]);
  size_t low = 0, high = take_pointer(&header, index[2]);
  const struct { int32_t start, fde; } *table = (const void *)header.at;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    if ((uintptr_t)index + (uintptr_t)table[middle].start <= pc)
      low = middle + 1;
    else
      high = middle;
  }
  return low ? index + table[low - 1].fde : NULL;
}

struct cie {
  int64_t code_unit, data_unit;
  unsigned encoding;
  bool augmented, signal_frame;
  struct cursor instructions;
};

static bool read_cie(struct cursor record, struct cie *cie) {
  *cie = (struct cie){0};
  take_fixed(&record, 5); /* its ID and version */
  const uint8_t *letters = record.at;
  while (take_fixed(&record, 1))
    continue;
  cie->code_unit = take_leb128(&record, false);
  cie->data_unit = take_leb128(&record, true);
  if (take_fixed(&record, 1) != ARCH_DWARF_RETURN || (*letters && *letters != 'z'))
    return false;
  cie->augmented = *letters == 'z';
  struct cursor data = cie->augmented ? take_block(&record) : (struct cursor){0};
  for (letters += cie->augmented; *letters; letters++) {
    if (*letters == 'R')
      cie->encoding = (unsigned)take_fixed(&data, 1);
    else if (*letters == 'P')
      take_pointer(&data, (unsigned)take_fixed(&data, 1));
    else if (*letters == 'L')
      take_fixed(&data, 1);
    else if (*letters == 'S')
      cie->signal_frame = true;
  }
  cie->instructions = record;
  return true;
}

struct interpreter {
  const struct cie *cie;
  uintptr_t location;
  struct row row, initial, remembered[REMEMBERED_ROWS];
  size_t remembered_count;
};

static struct saved_register *column(struct row *row, int64_t number) {
  return number == ARCH_DWARF_BASE     ? &row->base
         : number == ARCH_DWARF_FP     ? &row->fp
         : number == ARCH_DWARF_RETURN ? &row->return_address
                                       : NULL;
}

/* Of expressions, only a register plus an offset is understood, with or without a load. */
static int32_t read_expression(struct cursor expression, int32_t *offset, bool *loads) {
  int32_t number = (int32_t)take_fixed(&expression, 1) - OP_BREG0;
  *offset = (int32_t)take_leb128(&expression, true);
  *loads = expression.at < expression.end;
  bool understood = !*loads || take_fixed(&expression, 1) == OP_DEREF;
  return understood && expression.at == expression.end && number <= OP_BREG31 - OP_BREG0 ? number
                                                                                         : -1;
}

static void follow_register(struct interpreter *state, unsigned instruction, int64_t number,
                            struct cursor *operands) {
  struct saved_register saved = {SAVED_AT_CFA, 0};
  int32_t offset;
  bool loads;
  switch (instruction) {
  case CFA_OFFSET:
  case CFA_OFFSET_EXTENDED:
  case CFA_OFFSET_EXTENDED_SF:
    saved.offset = (int32_t)(take_leb128(operands, instruction == CFA_OFFSET_EXTENDED_SF) *
                             state->cie->data_unit);
    break;
  case CFA_UNDEFINED:
    saved.how = SAVED_NOWHERE;
    break;
  case CFA_SAME_VALUE:
    saved.how = SAVED_IN_PLACE;
    break;
  case CFA_REGISTER:
    take_leb128(operands, false);
    saved.how = SAVED_OBSCURELY;
    break;
  case CFA_EXPRESSION:
    saved.how = read_expression(take_block(operands), &offset, &loads) == ARCH_DWARF_FP && !loads
                    ? SAVED_AT_FP
                    : SAVED_OBSCURELY;
    saved.offset = offset;
    break;
  default:
    if (column(&state->initial, number))
      saved = *column(&state->initial, number);
  }
  if (column(&state->row, number))
    *column(&state->row, number) = saved;
}

/* Returns false for an instruction that compilers do not use. */
static bool follow(struct interpreter *state, struct cursor *code) {
  struct row *row = &state->row;
  unsigned byte = (unsigned)take_fixed(code, 1);
  unsigned instruction = byte < CFA_ADVANCE_LOC ? byte : byte & CFA_RESTORE;
  switch (instruction) {
  case CFA_NOP:
  case CFA_NEGATE_SIGNED: /* A walk strips every address. */
  case CFA_NEGATE_SIGNED_WITH_PC:
    return true;
  case CFA_ADVANCE_LOC:
    state->location += (byte - instruction) * state->cie->code_unit;
    return true;
  case CFA_ADVANCE_LOC1:
  case CFA_ADVANCE_LOC2:
  case CFA_ADVANCE_LOC4:
    state->location += take_fixed(code, 1 << (byte - CFA_ADVANCE_LOC1)) * state->cie->code_unit;
    return true;
  case CFA_OFFSET:
  case CFA_RESTORE:
    follow_register(state, instruction, byte - instruction, code);
    return true;
  case CFA_OFFSET_EXTENDED:
  case CFA_OFFSET_EXTENDED_SF:
  case CFA_RESTORE_EXTENDED:
  case CFA_UNDEFINED:
  case CFA_SAME_VALUE:
  case CFA_REGISTER:
  case CFA_EXPRESSION:
    follow_register(state, instruction, take_leb128(code, false), code);
    return true;
  case CFA_REMEMBER_STATE:
    if (state->remembered_count == REMEMBERED_ROWS)
      return false;
    state->remembered[state->remembered_count++] = *row;
    return true;
  case CFA_RESTORE_STATE:
    if (state->remembered_count == 0)
      return false;
    *row = state->remembered[--state->remembered_count];
    return true;
  case CFA_DEF_CFA:
  case CFA_DEF_CFA_REGISTER:
    row->cfa_is_stored = false;
    row->cfa_register = (int16_t)take_leb128(code, false);
    if (instruction == CFA_DEF_CFA)
      row->cfa_offset = (int32_t)take_leb128(code, false);
    return true;
  case CFA_DEF_CFA_OFFSET:
    row->cfa_offset = (int32_t)take_leb128(code, false);
    return true;
  case CFA_DEF_CFA_EXPRESSION:
    row->cfa_register =
        (int16_t)read_expression(take_block(code), &row->cfa_offset, &row->cfa_is_stored);
    return true;
  case CFA_GNU_ARGS_SIZE:
    take_leb128(code, false);
    return true;
  default:
    return false;
  }
}

static bool run(struct interpreter *state, struct cursor code, uintptr_t pc) {
  while (code.at < code.end && state->location <= pc)
    if (!follow(state, &code))
      return false;
  return true;
}

bool shstk_cfi_find(uintptr_t pc, struct cfi *cfi) {
  const uint8_t *start = find_fde(pc);
  if (!start)
    return false;
  struct cursor fde = open_record(start);
  const uint8_t *link = fde.at;
  struct cie cie;
  if (!read_cie(open_record(link - take_fixed(&fde, 4)), &cie))
    return false;
  cfi->start = take_pointer(&fde, cie.encoding);
  cfi->end = cfi->start + take_pointer(&fde, cie.encoding & ENCODING_FORMAT);
  cfi->signal_frame = cie.signal_frame;
  if (pc < cfi->start || pc >= cfi->end)
    return false;
  if (cie.augmented)
    take_block(&fde);

  struct interpreter state = {.cie = &cie, .location = cfi->start, .row.cfa_register = -1};
  bool understood = run(&state, cie.instructions, pc);
  state.initial = state.row;
  if (!understood || !run(&state, fde, pc))
    state.row = (struct row){.cfa_register = -1};
  cfi->row = state.row;
  return true;
}

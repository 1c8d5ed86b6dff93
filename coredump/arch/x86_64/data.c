// What an instruction does to pointers and lengths.
#include "coredump/arch/x86_64/decode.h"

static bool is_memory(const ZydisDecodedOperand *operand) {
  return operand->type == ZYDIS_OPERAND_TYPE_MEMORY;
}

// NO_REGISTER unless the operand is a general register, or a part of one.
static unsigned register_of(const ZydisDecodedOperand *operand) {
  return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? x86_register_number(operand->reg.value)
                                                      : NO_REGISTER;
}

// Adds a step whose sum is the operand's address. What lies in a segment is not followed.
static struct data_step *add_access(struct data_effect *out, enum data_step_kind kind,
                                    unsigned data, const ZydisDecodedOperand *memory) {
  if (memory->mem.segment == ZYDIS_REGISTER_FS || memory->mem.segment == ZYDIS_REGISTER_GS)
    return data_add(out, kind == DATA_STORE ? DATA_LEAK : DATA_FORGET, data, NO_REGISTER, 0);
  unsigned base = x86_register_number(memory->mem.base);
  uint64_t amount = (uint64_t)memory->mem.disp.value + (base == X86_RIP ? out->effect.next : 0);
  struct data_step *step = data_add(out, kind, data, base == X86_RIP ? NO_REGISTER : base, amount);
  step->index = (uint8_t)x86_register_number(memory->mem.index);
  step->scale = memory->mem.scale;
  step->size = memory->size / 8;
  return step;
}

// Returns the register that holds the operand's value.
static unsigned fetch(struct data_effect *out, const ZydisDecodedOperand *operand) {
  if (register_of(operand) != NO_REGISTER)
    return register_of(operand);
  if (is_memory(operand))
    add_access(out, DATA_LOAD, REGISTER_TEMPORARY, operand);
  else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
    data_add(out, DATA_SET, REGISTER_TEMPORARY, NO_REGISTER, operand->imm.value.u);
  else
    data_add(out, DATA_FORGET, REGISTER_TEMPORARY, NO_REGISTER, 0);
  return REGISTER_TEMPORARY;
}

// Adds a step whose sum is `base` and the term.
static void add_sum(struct data_effect *out, enum data_step_kind kind, unsigned data, unsigned base,
                    const ZydisDecodedOperand *term, int sign) {
  bool is_constant = term->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
  unsigned index = is_constant ? NO_REGISTER : fetch(out, term);
  struct data_step *step =
      data_add(out, kind, data, base, is_constant ? (uint64_t)sign * term->imm.value.u : 0);
  step->index = (uint8_t)index;
  step->scale = sign;
}

static void add_update(struct data_effect *out, const ZydisDecodedOperand *to,
                       const ZydisDecodedOperand *term, int sign) {
  unsigned data = fetch(out, to);
  add_sum(out, DATA_SET, data, data, term, sign);
  if (is_memory(to))
    add_access(out, DATA_STORE, data, to);
}

static void add_string_store(struct data_effect *out, const struct instruction *instruction) {
  bool repeats = instruction->info.attributes & ZYDIS_ATTRIB_HAS_REP;
  unsigned data = register_of(&instruction->operands[1]);
  struct data_step *store = add_access(out, DATA_STORE, data, instruction->operands);
  struct data_step *advance = data_add(out, DATA_SET, X86_RDI, X86_RDI, repeats ? 0 : store->size);
  store->count = advance->index = repeats ? X86_RCX : NO_REGISTER;
  advance->scale = store->size;
  out->effect.clobbered &= ~REGISTER_BIT(X86_RDI);
}

// For Jcc and CMOVcc, which have it in the opcode's low bits.
static void set_condition(struct data_effect *out, const ZydisDecodedInstruction *info) {
  static const uint8_t conditions[8] = {[1] = CONDITION_BELOW,
                                        [2] = CONDITION_EQUAL,
                                        [3] = CONDITION_AT_MOST,
                                        [6] = CONDITION_BELOW,
                                        [7] = CONDITION_AT_MOST};
  unsigned code = info->opcode & 0xf, even = info->opcode >> 4 == 0xe ? 0 : conditions[code >> 1];
  out->condition = even ? even | (code & 1) : CONDITION_OTHER;
  out->is_signed = code >= 0xc;
}

// False if the instruction is none of the sums and moves that are followed.
static bool add_arithmetic(struct data_effect *out, const struct instruction *instruction) {
  static const ZydisDecodedOperand one = {.type = ZYDIS_OPERAND_TYPE_IMMEDIATE, .imm.value.u = 1};
  const ZydisDecodedOperand *first = &instruction->operands[0], *second = &instruction->operands[1];
  unsigned to = register_of(first);
  bool has_constant = to != NO_REGISTER && second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
  if (instruction->info.meta.category == ZYDIS_CATEGORY_CMOV) {
    set_condition(out, &instruction->info);
    return data_add(out, DATA_CHOOSE, to, fetch(out, second), 0)->index = (uint8_t)to, true;
  }
  switch (instruction->info.mnemonic) {
  case ZYDIS_MNEMONIC_LEA:
    return add_access(out, DATA_SET, to, second);
  case ZYDIS_MNEMONIC_MOV:
  case ZYDIS_MNEMONIC_MOVSX:
  case ZYDIS_MNEMONIC_MOVSXD:
    return is_memory(first) ? add_access(out, DATA_STORE, fetch(out, second), first)
                            : data_add(out, DATA_SET, to, fetch(out, second), 0);
  case ZYDIS_MNEMONIC_CDQE:
    return true;
  case ZYDIS_MNEMONIC_MOVZX:
    return data_add(out, DATA_MASK, to, fetch(out, second), (UINT64_C(1) << second->size) - 1);
  case ZYDIS_MNEMONIC_AND:
    return has_constant && data_add(out, DATA_MASK, to, to, second->imm.value.u);
  case ZYDIS_MNEMONIC_OR:
    return has_constant && data_add_low_bits(out, to, to, second->imm.value.u);
  case ZYDIS_MNEMONIC_SHR:
    return has_constant && data_add(out, DATA_SHIFT, to, to, second->imm.value.u % 64);
  case ZYDIS_MNEMONIC_SHL:
    if (has_constant && second->imm.value.u < 16) {
      struct data_step *step = data_add(out, DATA_SET, to, NO_REGISTER, 0);
      step->index = (uint8_t)to;
      step->scale = 1 << second->imm.value.u;
    }
    return out->step_count;
  case ZYDIS_MNEMONIC_ADD:
  case ZYDIS_MNEMONIC_SUB:
    add_update(out, first, second, instruction->info.mnemonic == ZYDIS_MNEMONIC_ADD ? 1 : -1);
    return true;
  case ZYDIS_MNEMONIC_INC:
  case ZYDIS_MNEMONIC_DEC:
    add_update(out, first, &one, instruction->info.mnemonic == ZYDIS_MNEMONIC_INC ? 1 : -1);
    return true;
  case ZYDIS_MNEMONIC_CMP:
    add_sum(out, DATA_COMPARE, fetch(out, first), NO_REGISTER, second, 1);
    return true;
  default:
    return false;
  }
}

static void add_other(struct data_effect *out, const struct instruction *instruction) {
  const ZydisDecodedOperand *operands = instruction->operands;
  if (instruction->info.mnemonic == ZYDIS_MNEMONIC_PUSH) {
    data_add(out, DATA_STORE, fetch(out, operands), X86_RSP, -(uint64_t)WORD_BYTES)->size =
        WORD_BYTES;
    data_add(out, DATA_SET, X86_RSP, X86_RSP, -(uint64_t)WORD_BYTES);
  } else if (out->effect.operation_count) {
    data_add_operations(out);
  } else if (is_memory(operands) && operands->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) {
    if (instruction->info.meta.category == ZYDIS_CATEGORY_STRINGOP)
      add_string_store(out, instruction);
    else
      add_access(out, DATA_STORE, NO_REGISTER, operands);
  } else if (operands->type == ZYDIS_OPERAND_TYPE_REGISTER &&
             register_of(operands) == NO_REGISTER) {
    for (unsigned i = 1; i < instruction->info.operand_count_visible && !out->step_count; i++)
      if (register_of(&operands[i]) != NO_REGISTER)
        data_add(out, DATA_LEAK, register_of(&operands[i]), NO_REGISTER, 0);
  }
}

void x86_describe_data(const uint8_t *bytes, size_t size, uint64_t address,
                       struct data_effect *out) {
  struct instruction instruction;
  *out = (struct data_effect){0};
  x86_describe(bytes, size, address, &out->effect);
  if (effect_is_padding(&out->effect) || !decode(bytes, size, address, &instruction))
    return;
  const ZydisAccessedFlags *flags = instruction.info.cpu_flags;
  out->sets_flags = flags && (flags->modified | flags->set_0 | flags->set_1 | flags->undefined);
  if (out->effect.control == CONTROL_BRANCH)
    set_condition(out, &instruction.info);
  if (out->effect.control != CONTROL_NEXT || !instruction.info.operand_count)
    return;
  bool ends_probing =
      instruction.info.mnemonic == ZYDIS_MNEMONIC_CMP && out->effect.operation_count;
  if (!ends_probing && add_arithmetic(out, &instruction))
    out->effect.clobbered = 0;
  else
    add_other(out, &instruction);
}

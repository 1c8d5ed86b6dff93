// What an instruction does to the general registers and the stack.
#include "coredump/arch/x86_64/decode.h"

#define SCRATCH_REGISTERS (REGISTER_BIT(X86_REGISTER_COUNT) - REGISTER_BIT(X86_RAX))

static unsigned whole_register(const ZydisDecodedOperand *operand) {
  return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->size == 64
             ? x86_register_number(operand->reg.value)
             : NO_REGISTER;
}

static bool add_access(struct effect *effect, enum operation_kind kind, unsigned data,
                       const ZydisDecodedOperand *memory) {
  if (data == NO_REGISTER || memory->type != ZYDIS_OPERAND_TYPE_MEMORY ||
      memory->mem.segment == ZYDIS_REGISTER_FS || memory->mem.segment == ZYDIS_REGISTER_GS ||
      memory->mem.index != ZYDIS_REGISTER_NONE)
    return false;
  unsigned base = x86_register_number(memory->mem.base);
  uint64_t amount = (uint64_t)memory->mem.disp.value + (base == X86_RIP ? effect->next : 0);
  effect_add(effect, kind, data, base == X86_RIP ? NO_REGISTER : base, amount);
  return true;
}

// The sum of a LEA, which alone among the accesses is followed with an index.
static bool add_address(struct effect *effect, unsigned data, ZydisDecodedOperand memory) {
  ZydisRegister index = memory.mem.index;
  memory.mem.index = ZYDIS_REGISTER_NONE;
  if (!add_access(effect, OPERATION_SET, data, &memory))
    return false;
  effect->operations->index = (uint8_t)x86_register_number(index);
  effect->operations->scale = memory.mem.scale;
  return true;
}

static void add_pop(struct effect *effect, unsigned data) {
  effect_add(effect, OPERATION_LOAD, data, X86_RSP, 0);
  if (data != X86_RSP)
    effect_add(effect, OPERATION_SET, X86_RSP, X86_RSP, WORD_BYTES);
}

// A write of the low half clears the high half, so it too can set a register to a constant.
static bool add_constant(struct effect *effect, const ZydisDecodedOperand *to, uint64_t value) {
  if (to->type != ZYDIS_OPERAND_TYPE_REGISTER || to->size < 32)
    return false;
  return effect_add(effect, OPERATION_SET, x86_register_number(to->reg.value), NO_REGISTER,
                    to->size == 32 ? (uint32_t)value : value);
}

static bool add_sum(struct effect *effect, unsigned data, const ZydisDecodedOperand *term,
                    int sign) {
  if (data != NO_REGISTER && term->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
    return effect_add(effect, OPERATION_SET, data, data, (uint64_t)(sign * term->imm.value.s));
  if (data == NO_REGISTER || whole_register(term) == NO_REGISTER)
    return false;
  struct operation *sum = effect_add(effect, OPERATION_SET, data, data, 0);
  sum->index = (uint8_t)whole_register(term);
  sum->scale = sign;
  return true;
}

static bool starts_with(struct span rest, const uint8_t *bytes, size_t size) {
  return rest.size >= size && memcmp(rest.bytes, bytes, size) == 0;
}

// False if the instruction is none of those that are followed. `rest` is the code after it.
static bool add_operations(struct effect *effect, const struct instruction *instruction,
                           struct span rest) {
  static const uint8_t loop_if_unequal[] = {0x75};
  const ZydisDecodedOperand *first = &instruction->operands[0], *second = &instruction->operands[1];
  bool has_two = instruction->info.operand_count_visible == 2;
  unsigned to = instruction->info.operand_count_visible ? whole_register(first) : NO_REGISTER;
  unsigned from = has_two ? whole_register(second) : NO_REGISTER;
  switch (instruction->info.mnemonic) {
  case ZYDIS_MNEMONIC_PUSH:
  case ZYDIS_MNEMONIC_PUSHFQ:
    effect_add(effect, OPERATION_STORE, to, X86_RSP, -(uint64_t)WORD_BYTES);
    return effect_add(effect, OPERATION_SET, X86_RSP, X86_RSP, -(uint64_t)WORD_BYTES);
  case ZYDIS_MNEMONIC_POP:
  case ZYDIS_MNEMONIC_POPFQ:
    add_pop(effect, to);
    return true;
  case ZYDIS_MNEMONIC_LEAVE:
    effect_add(effect, OPERATION_SET, X86_RSP, X86_RBP, 0);
    add_pop(effect, X86_RBP);
    return true;
  case ZYDIS_MNEMONIC_MOV:
    if (second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
      return add_constant(effect, first, second->imm.value.u);
    if (to != NO_REGISTER && from != NO_REGISTER)
      return effect_add(effect, OPERATION_SET, to, from, 0);
    return add_access(effect, OPERATION_LOAD, to, second) ||
           add_access(effect, OPERATION_STORE, from, first);
  case ZYDIS_MNEMONIC_LEA:
    return add_address(effect, to, *second);
  case ZYDIS_MNEMONIC_XOR:
    return second->type == ZYDIS_OPERAND_TYPE_REGISTER && first->type == second->type &&
           first->reg.value == second->reg.value && add_constant(effect, first, 0);
  case ZYDIS_MNEMONIC_ADD:
    return add_sum(effect, to, second, 1);
  case ZYDIS_MNEMONIC_SUB:
    return add_sum(effect, to, second, -1);
  case ZYDIS_MNEMONIC_AND:
    return (to == X86_RSP || (to != NO_REGISTER && second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
                              second->imm.value.s < 0)) &&
           effect_add(effect, OPERATION_ALIGN, to, to, 0);
  case ZYDIS_MNEMONIC_CMP: // a loop that probes a large frame ends when these two are equal
    return to == X86_RSP && from != NO_REGISTER &&
           starts_with(rest, loop_if_unequal, sizeof loop_if_unequal) &&
           effect_add(effect, OPERATION_SET, to, from, 0);
  default:
    return false;
  }
}

static uint64_t written_registers(const struct instruction *instruction) {
  uint64_t written =
      instruction->info.mnemonic == ZYDIS_MNEMONIC_SYSCALL ? REGISTER_BIT(X86_RAX) : 0;
  for (size_t i = 0; i < instruction->info.operand_count; i++) {
    const ZydisDecodedOperand *operand = &instruction->operands[i];
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
        operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
      written |= REGISTER_BIT(x86_register_number(operand->reg.value));
  }
  return written & (REGISTER_BIT(X86_REGISTER_COUNT) - REGISTER_BIT(X86_RSP));
}

static enum control control_of(const ZydisDecodedInstruction *info) {
  switch (info->mnemonic) {
  case ZYDIS_MNEMONIC_NOP:
    return CONTROL_PADDING;
  case ZYDIS_MNEMONIC_CALL:
    return CONTROL_CALL;
  case ZYDIS_MNEMONIC_JMP:
    return CONTROL_JUMP;
  case ZYDIS_MNEMONIC_RET:
    return CONTROL_RETURN;
  case ZYDIS_MNEMONIC_INT3:
    return CONTROL_FILLER;
  case ZYDIS_MNEMONIC_UD0:
  case ZYDIS_MNEMONIC_UD1:
  case ZYDIS_MNEMONIC_UD2:
  case ZYDIS_MNEMONIC_HLT:
    return CONTROL_TRAP;
  default:
    return info->meta.category == ZYDIS_CATEGORY_COND_BR ? CONTROL_BRANCH : CONTROL_NEXT;
  }
}

static void describe_branch(struct effect *effect, const struct instruction *instruction,
                            struct span rest) {
  static const uint8_t allocate[] = {0x48, 0x29, 0xc4}; // sub %rax, %rsp
  const ZydisDecodedOperand *operand = instruction->operands;
  effect->target = branch_target(instruction);
  if (instruction->info.operand_count_visible)
    effect->pointer = (uint8_t)whole_register(operand);
  if (instruction->info.operand_count_visible && is_offset_from(operand, ZYDIS_REGISTER_RIP))
    effect->through = effect->next + (uint64_t)operand->mem.disp.value;
  if (effect->control != CONTROL_CALL)
    return;
  struct function_code after = {{effect->next, effect->next + rest.size}, .bytes = rest.bytes};
  effect->calls_hook = x86_slot_nop_follows(&after, instruction);
  // Rust has a function probe a large frame, and that leaves the size in RAX.
  effect->clobbered = starts_with(rest, allocate, sizeof allocate) ? 0 : SCRATCH_REGISTERS;
}

void x86_describe(const uint8_t *bytes, size_t size, uint64_t address, struct effect *effect) {
  struct instruction instruction;
  *effect = (struct effect){address, address + 1, CONTROL_FILLER, .pointer = NO_REGISTER};
  // Zeros between sections would be read as additions, out of step with the code that follows.
  if ((!bytes[0] && (size < 2 || !bytes[1] || address % 16 == 15)) ||
      !decode(bytes, size, address, &instruction))
    return;
  struct span rest = {.bytes = bytes + instruction.info.length,
                      .size = size - instruction.info.length};
  effect->next = next_address(&instruction);
  effect->control = control_of(&instruction.info);
  if (effect->control >= CONTROL_CALL && effect->control <= CONTROL_JUMP)
    describe_branch(effect, &instruction, rest);
  else if (effect->control == CONTROL_NEXT && !add_operations(effect, &instruction, rest))
    effect->clobbered = written_registers(&instruction);
}

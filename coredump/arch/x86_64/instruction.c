// What one instruction does, and its text.
#include "common/array.h"
#include "coredump/arch/x86_64/decode.h"

#include <string.h>
#include <sys/param.h>

// An instruction, and the state that it ran in.
struct execution {
  struct instruction instruction;
  const struct code_reader *reader;
  const struct registers *registers;
  uint64_t thread_pointer;
};

bool x86_fetch(const struct code_reader *reader, uint64_t address,
               struct instruction *instruction) {
  uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
  size_t size = sizeof bytes;
  while (size && !reader->read_code(reader->context, address, bytes, size))
    size--; // the code ends here
  return size && decode(bytes, size, address, instruction);
}

static uint64_t low_bits(uint64_t value, unsigned count) {
  return count < 64 ? value & ((UINT64_C(1) << count) - 1) : value;
}

unsigned x86_register_number(ZydisRegister name) {
  static const uint8_t numbers[] = {X86_RAX, X86_RCX, X86_RDX, X86_RBX, X86_RSP, X86_RBP,
                                    X86_RSI, X86_RDI, X86_R8,  X86_R9,  X86_R10, X86_R11,
                                    X86_R12, X86_R13, X86_R14, X86_R15};
  ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
  if (whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15)
    return numbers[whole - ZYDIS_REGISTER_RAX];
  return name == ZYDIS_REGISTER_RIP ? X86_RIP : NO_REGISTER;
}

static bool register_value(const struct execution *execution, ZydisRegister name, uint64_t *value) {
  *value = name == ZYDIS_REGISTER_RIP ? next_address(&execution->instruction) : 0;
  if (name == ZYDIS_REGISTER_RIP || name == ZYDIS_REGISTER_NONE)
    return true;
  unsigned number = x86_register_number(name);
  if (!register_known(execution->registers, number))
    return false;
  unsigned shift = name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH ? 8 : 0;
  *value = low_bits(execution->registers->value[number] >> shift,
                    ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, name));
  return true;
}

static bool operand_address(const struct execution *execution, const ZydisDecodedOperand *operand,
                            uint64_t *address) {
  uint64_t base, index;
  if (!register_value(execution, operand->mem.base, &base) ||
      !register_value(execution, operand->mem.index, &index))
    return false;
  *address = low_bits(base + index * operand->mem.scale + (uint64_t)operand->mem.disp.value,
                      execution->instruction.info.address_width);
  if (operand->mem.segment != ZYDIS_REGISTER_FS)
    return operand->mem.segment != ZYDIS_REGISTER_GS;
  *address += execution->thread_pointer;
  return execution->thread_pointer != 0;
}

static bool operand_value(const struct execution *execution, const ZydisDecodedOperand *operand,
                          uint64_t *value) {
  uint64_t address;
  *value = 0;
  if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
    return register_value(execution, operand->reg.value, value);
  if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
    return operand->size <= 64 && operand_address(execution, operand, &address) &&
           execution->reader->read_data(execution->reader->context, address, value,
                                        operand->size / 8);
  return ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&execution->instruction.info, operand,
                                               execution->instruction.address, value));
}

static bool needs_alignment(const ZydisDecodedInstruction *info) {
  switch (info->meta.exception_class) {
  case ZYDIS_EXCEPTION_CLASS_SSE1:
  case ZYDIS_EXCEPTION_CLASS_SSE2:
  case ZYDIS_EXCEPTION_CLASS_AVX1:
  case ZYDIS_EXCEPTION_CLASS_E1:
  case ZYDIS_EXCEPTION_CLASS_E1NF:
    return true;
  case ZYDIS_EXCEPTION_CLASS_SSE4:
    return info->mnemonic != ZYDIS_MNEMONIC_MOVDQU && info->mnemonic != ZYDIS_MNEMONIC_MOVUPS &&
           info->mnemonic != ZYDIS_MNEMONIC_MOVUPD && info->mnemonic != ZYDIS_MNEMONIC_LDDQU &&
           info->meta.isa_set != ZYDIS_ISA_SET_SSE42;
  default:
    return false;
  }
}

static struct memory_access describe_access(const struct execution *execution,
                                            const ZydisDecodedOperand *operand) {
  struct memory_access access = {
      .writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
      .on_stack =
          operand->mem.base == ZYDIS_REGISTER_RSP && operand->mem.index == ZYDIS_REGISTER_NONE,
  };
  uint64_t address = 0, size = MAX(operand->size / 8, 1), rounds;
  access.known = operand_address(execution, operand, &address);
  access.misaligned =
      access.known && needs_alignment(&execution->instruction.info) && address % size;
  if (access.on_stack && access.writes && operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN)
    address -= size; // a push
  // The processor moves whole cache lines, and may fault ahead of its registers.
  if ((execution->instruction.info.attributes & ZYDIS_ATTRIB_HAS_REP) &&
      register_value(execution, ZYDIS_REGISTER_RCX, &rounds))
    size *= MIN(rounds, X86_PAGE_BYTES / size);
  access.range = (struct range){address, address + size};
  return access;
}

static enum instruction_kind classify(const ZydisDecodedInstruction *info) {
  switch (info->mnemonic) {
  case ZYDIS_MNEMONIC_CALL:
    return INSTRUCTION_CALL;
  case ZYDIS_MNEMONIC_JMP:
    return INSTRUCTION_JUMP;
  case ZYDIS_MNEMONIC_RET:
    return INSTRUCTION_RETURN;
  case ZYDIS_MNEMONIC_DIV:
  case ZYDIS_MNEMONIC_IDIV:
    return INSTRUCTION_DIVIDE;
  case ZYDIS_MNEMONIC_XCHG:
    return INSTRUCTION_EXCHANGE;
  case ZYDIS_MNEMONIC_UD0:
  case ZYDIS_MNEMONIC_UD1:
  case ZYDIS_MNEMONIC_UD2:
  case ZYDIS_MNEMONIC_HLT:
    return INSTRUCTION_TRAP;
  default:
    return info->meta.isa_ext == ZYDIS_ISA_EXT_X87 ? INSTRUCTION_LATE_FAULT : INSTRUCTION_OTHER;
  }
}

static bool is_indirect_branch(const struct instruction *instruction) {
  enum instruction_kind kind = classify(&instruction->info);
  return (kind == INSTRUCTION_CALL || kind == INSTRUCTION_JUMP) &&
         instruction->operands[0].type != ZYDIS_OPERAND_TYPE_IMMEDIATE;
}

bool x86_examine(const struct code_reader *reader, uint64_t address,
                 const struct registers *registers, uint64_t thread_pointer,
                 struct instruction_facts *facts) {
  struct execution execution = {
      .reader = reader, .registers = registers, .thread_pointer = thread_pointer};
  struct instruction *instruction = &execution.instruction;
  if (!x86_fetch(reader, address, instruction))
    return false;
  *facts = (struct instruction_facts){.range = {address, next_address(instruction)},
                                      .kind = classify(&instruction->info)};
  for (size_t i = 0; i < instruction->info.operand_count; i++) {
    const ZydisDecodedOperand *operand = &instruction->operands[i];
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.type != ZYDIS_MEMOP_TYPE_AGEN &&
        instruction->info.mnemonic != ZYDIS_MNEMONIC_NOP &&
        facts->access_count < ARRAY_LENGTH(facts->accesses))
      facts->accesses[facts->access_count++] = describe_access(&execution, operand);
  }
  bool branches = facts->kind == INSTRUCTION_CALL || facts->kind == INSTRUCTION_JUMP;
  facts->repeats = instruction->info.attributes & ZYDIS_ATTRIB_HAS_REP;
  facts->indirect = is_indirect_branch(instruction);
  if (branches || facts->kind == INSTRUCTION_DIVIDE)
    facts->has_value = operand_value(&execution, &instruction->operands[0], &facts->value);
  else if (facts->kind == INSTRUCTION_RETURN)
    facts->has_value = facts->accesses[0].known &&
                       reader->read_data(reader->context, facts->accesses[0].range.start,
                                         &facts->value, sizeof facts->value);
  return true;
}

// In AT&T syntax.
struct instruction_text x86_format(const struct code_reader *reader, uint64_t address) {
  static const struct {
    ZydisFormatterProperty property;
    ZyanUPointer value;
  } settings[] = {
      {ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE},
      {ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE},
      {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, (ZyanUPointer)ZYDIS_PADDING_DISABLED},
      {ZYDIS_FORMATTER_PROP_DISP_PADDING, (ZyanUPointer)ZYDIS_PADDING_DISABLED},
      {ZYDIS_FORMATTER_PROP_IMM_PADDING, (ZyanUPointer)ZYDIS_PADDING_DISABLED},
  };
  struct instruction_text result;
  struct instruction decoded;
  ZydisFormatter formatter;
  ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
  for (size_t i = 0; i < ARRAY_LENGTH(settings); i++)
    ZydisFormatterSetProperty(&formatter, settings[i].property, settings[i].value);
  if (!x86_fetch(reader, address, &decoded) ||
      !ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &decoded.info, decoded.operands,
                                                    decoded.info.operand_count_visible, result.text,
                                                    sizeof result.text, address, NULL)))
    return (struct instruction_text){""};
  // Zydis 4.0 leaves out the star of an indirect branch.
  const char *mnemonic = strstr(result.text, ZydisMnemonicGetString(decoded.info.mnemonic));
  char *operand = mnemonic ? strchr(mnemonic, ' ') : NULL;
  if (is_indirect_branch(&decoded) && operand && !strchr(result.text, '*') &&
      strlen(result.text) + 1 < sizeof result.text) {
    memmove(operand + 2, operand + 1, strlen(operand));
    operand[1] = '*';
  }
  return result;
}

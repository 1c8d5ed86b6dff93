#include "coredump/source/instruction.h"

#include "coredump/arch/x86_64/x86_64.h"
#include "symbolize/base/array.h"

#include <Zydis/Zydis.h>
#include <string.h>
#include <sys/param.h>

struct decoded {
  uint64_t address;
  ZydisDecodedInstruction info;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
  const struct registers *registers;
  uint64_t thread_pointer;
};

static bool decode(struct modules *modules, struct decoded *decoded) {
  uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
  size_t size = sizeof bytes;
  while (size && !modules_read_code(modules, decoded->address, bytes, size))
    size--; // the code ends here
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  return size && ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &decoded->info,
                                                     decoded->operands));
}

static uint64_t low_bits(uint64_t value, unsigned count) {
  return count < 64 ? value & ((UINT64_C(1) << count) - 1) : value;
}

static bool register_value(const struct decoded *decoded, ZydisRegister name, uint64_t *value) {
  static const ZydisRegister by_number[] = {
      ZYDIS_REGISTER_RAX, ZYDIS_REGISTER_RDX, ZYDIS_REGISTER_RCX, ZYDIS_REGISTER_RBX,
      ZYDIS_REGISTER_RSI, ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RSP,
      ZYDIS_REGISTER_R8,  ZYDIS_REGISTER_R9,  ZYDIS_REGISTER_R10, ZYDIS_REGISTER_R11,
      ZYDIS_REGISTER_R12, ZYDIS_REGISTER_R13, ZYDIS_REGISTER_R14, ZYDIS_REGISTER_R15,
  };
  *value = name == ZYDIS_REGISTER_RIP ? decoded->address + decoded->info.length : 0;
  if (name == ZYDIS_REGISTER_RIP || name == ZYDIS_REGISTER_NONE)
    return true;
  ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
  unsigned shift = name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH ? 8 : 0;
  for (size_t i = 0; i < ARRAY_LENGTH(by_number); i++) {
    if (by_number[i] == whole) {
      unsigned number = register_from_dwarf(&arch_x86_64.abi, i);
      *value = low_bits(decoded->registers->value[number] >> shift,
                        ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, name));
      return register_known(decoded->registers, number);
    }
  }
  return false;
}

static bool operand_address(const struct decoded *decoded, const ZydisDecodedOperand *operand,
                            uint64_t *address) {
  uint64_t base, index;
  if (!register_value(decoded, operand->mem.base, &base) ||
      !register_value(decoded, operand->mem.index, &index))
    return false;
  *address = low_bits(base + index * operand->mem.scale + (uint64_t)operand->mem.disp.value,
                      decoded->info.address_width);
  if (operand->mem.segment != ZYDIS_REGISTER_FS)
    return operand->mem.segment != ZYDIS_REGISTER_GS;
  *address += decoded->thread_pointer;
  return decoded->thread_pointer != 0;
}

static bool operand_value(struct target *target, const struct decoded *decoded,
                          const ZydisDecodedOperand *operand, uint64_t *value) {
  uint64_t address;
  *value = 0;
  if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
    return register_value(decoded, operand->reg.value, value);
  if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
    return operand->size <= 64 && operand_address(decoded, operand, &address) &&
           target_read(target, address, value, operand->size / 8);
  return ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&decoded->info, operand, decoded->address, value));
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

static struct memory_access describe_access(const struct decoded *decoded,
                                            const ZydisDecodedOperand *operand) {
  struct memory_access access = {
      .writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
      .on_stack =
          operand->mem.base == ZYDIS_REGISTER_RSP && operand->mem.index == ZYDIS_REGISTER_NONE,
  };
  uint64_t address = 0, size = MAX(operand->size / 8, 1), rounds;
  access.known = operand_address(decoded, operand, &address);
  access.misaligned = access.known && needs_alignment(&decoded->info) && address % size;
  if (access.on_stack && access.writes && operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN)
    address -= size; // a push
  // The processor moves whole cache lines, and may fault ahead of its registers.
  if ((decoded->info.attributes & ZYDIS_ATTRIB_HAS_REP) &&
      register_value(decoded, ZYDIS_REGISTER_RCX, &rounds))
    size *= MIN(rounds, PAGE_BYTES / size);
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
    return info->meta.isa_ext == ZYDIS_ISA_EXT_X87 ? INSTRUCTION_X87 : INSTRUCTION_OTHER;
  }
}

static bool is_indirect_branch(const struct decoded *decoded) {
  enum instruction_kind kind = classify(&decoded->info);
  return (kind == INSTRUCTION_CALL || kind == INSTRUCTION_JUMP) &&
         decoded->operands[0].type != ZYDIS_OPERAND_TYPE_IMMEDIATE;
}

bool instruction_examine(struct modules *modules, uint64_t address,
                         const struct registers *registers, uint64_t thread_pointer,
                         struct instruction_facts *facts) {
  struct decoded decoded = {
      .address = address, .registers = registers, .thread_pointer = thread_pointer};
  if (!decode(modules, &decoded))
    return false;
  *facts = (struct instruction_facts){.range = {address, address + decoded.info.length},
                                      .kind = classify(&decoded.info)};
  for (size_t i = 0; i < decoded.info.operand_count; i++) {
    const ZydisDecodedOperand *operand = &decoded.operands[i];
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.type != ZYDIS_MEMOP_TYPE_AGEN &&
        decoded.info.mnemonic != ZYDIS_MNEMONIC_NOP &&
        facts->access_count < ARRAY_LENGTH(facts->accesses))
      facts->accesses[facts->access_count++] = describe_access(&decoded, operand);
  }
  bool branches = facts->kind == INSTRUCTION_CALL || facts->kind == INSTRUCTION_JUMP;
  facts->indirect = is_indirect_branch(&decoded);
  if (branches || facts->kind == INSTRUCTION_DIVIDE)
    facts->has_value =
        operand_value(modules->target, &decoded, &decoded.operands[0], &facts->value);
  else if (facts->kind == INSTRUCTION_RETURN)
    facts->has_value =
        facts->accesses[0].known &&
        target_read_word(modules->target, facts->accesses[0].range.start, &facts->value);
  return true;
}

struct instruction_text instruction_format(struct modules *modules, uint64_t address) {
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
  struct decoded decoded = {.address = address};
  ZydisFormatter formatter;
  ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
  for (size_t i = 0; i < ARRAY_LENGTH(settings); i++)
    ZydisFormatterSetProperty(&formatter, settings[i].property, settings[i].value);
  if (!decode(modules, &decoded) ||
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

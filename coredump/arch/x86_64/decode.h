// One instruction as Zydis decodes it, and the readings of machine code that are built on that.
#ifndef COREDUMP_ARCH_X86_64_DECODE_H
#define COREDUMP_ARCH_X86_64_DECODE_H

#include "coredump/arch/x86_64/x86_64.h"

#include <Zydis/Zydis.h>

struct instruction {
  uint64_t address;
  ZydisDecodedInstruction info;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static inline bool decode(const uint8_t *bytes, size_t size, uint64_t address,
                          struct instruction *instruction) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  instruction->address = address;
  return ZYAN_SUCCESS(
      ZydisDecoderDecodeFull(&decoder, bytes, size, &instruction->info, instruction->operands));
}

static inline uint64_t next_address(const struct instruction *instruction) {
  return instruction->address + instruction->info.length;
}

static inline bool is_offset_from(const ZydisDecodedOperand *operand, ZydisRegister base) {
  return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == base &&
         operand->mem.index == ZYDIS_REGISTER_NONE;
}

// 0 for an indirect call or jump.
static inline uint64_t branch_target(const struct instruction *instruction) {
  const ZydisDecodedOperand *operand = &instruction->operands[0];
  if (!instruction->info.operand_count || operand->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
    return 0;
  return next_address(instruction) + operand->imm.value.u;
}

bool x86_fetch(const struct code_reader *reader, uint64_t address, struct instruction *instruction);

// Of the general register that this is, or is a part of; else NO_REGISTER.
unsigned x86_register_number(ZydisRegister name);

bool x86_calls_entry_hook(const struct function_code *function, const struct instruction *call);

// Whether this is a gate's call of its hook.
bool x86_slot_nop_follows(const struct function_code *function, const struct instruction *call);

// Whether some path leads from the function's start to this address without pushing its entry.
bool x86_awaits_entry(const struct function_code *function, uint64_t address);

// Members of x86_instructions that have files of their own.
void x86_describe(const uint8_t *bytes, size_t size, uint64_t address, struct effect *effect);
void x86_describe_data(const uint8_t *bytes, size_t size, uint64_t address,
                       struct data_effect *out);
void x86_scan_function(const struct function_code *function, uint64_t address,
                       struct code_facts *facts);
void x86_find_references(struct span code, uint64_t address, bool is_fixed,
                         reference_visitor *visit, void *context);
uint64_t x86_guess_callee(const struct code_reader *reader, struct range before,
                          const struct registers *registers);
bool x86_examine(const struct code_reader *reader, uint64_t address,
                 const struct registers *registers, uint64_t thread_pointer,
                 struct instruction_facts *facts);
struct instruction_text x86_format(const struct code_reader *reader, uint64_t address);

#endif

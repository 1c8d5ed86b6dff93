// Where a call through a pointer led, from the registers that outlast the call.
#include "coredump/arch/x86_64/decode.h"

#include <string.h>

enum {
  MAX_LOADS = 4,
};

// A value, as a chain of loads from another. Those with one root and equal offsets are equal.
struct origin {
  uint64_t root; // names a value of which nothing is known; 0 stands for the number 0
  size_t load_count;
  uint64_t offsets[MAX_LOADS];
};

struct flow {
  struct origin held[X86_REGISTER_COUNT];
  uint64_t roots;
};

static struct origin new_root(struct flow *flow) {
  return (struct origin){.root = ++flow->roots};
}

static struct origin origin_of(struct flow *flow, const struct instruction *instruction,
                               const ZydisDecodedOperand *operand) {
  bool loads = operand->type == ZYDIS_OPERAND_TYPE_MEMORY;
  if (operand->size != 64 || (!loads && operand->type != ZYDIS_OPERAND_TYPE_REGISTER))
    return new_root(flow);
  unsigned number = x86_register_number(loads ? operand->mem.base : operand->reg.value);
  if (number == NO_REGISTER || (loads && (operand->mem.index != ZYDIS_REGISTER_NONE ||
                                          operand->mem.segment == ZYDIS_REGISTER_FS)))
    return new_root(flow);
  if (!loads)
    return flow->held[number];
  uint64_t offset = (uint64_t)operand->mem.disp.value;
  if (number == X86_RIP)
    return (struct origin){.load_count = 1, .offsets = {next_address(instruction) + offset}};
  if (flow->held[number].load_count == MAX_LOADS)
    flow->held[number] = new_root(flow);
  struct origin origin = flow->held[number];
  origin.offsets[origin.load_count++] = offset;
  return origin;
}

static void forget_all_but(struct flow *flow, uint64_t kept) {
  for (unsigned number = 0; number < X86_REGISTER_COUNT; number++)
    if (!(kept & REGISTER_BIT(number)))
      flow->held[number] = new_root(flow);
}

static void execute(struct flow *flow, const struct instruction *instruction) {
  ZydisInstructionCategory category = instruction->info.meta.category;
  if (category == ZYDIS_CATEGORY_CALL)
    return forget_all_but(flow, REGISTER_BIT(X86_RAX) - 1); // those before it survive
  if (category == ZYDIS_CATEGORY_RET || category == ZYDIS_CATEGORY_UNCOND_BR)
    return forget_all_but(flow, 0);
  for (size_t i = 0; i < instruction->info.operand_count; i++) {
    const ZydisDecodedOperand *operand = &instruction->operands[i];
    bool is_written = operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                      operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    unsigned number = is_written ? x86_register_number(operand->reg.value) : NO_REGISTER;
    if (number != NO_REGISTER)
      flow->held[number] = instruction->info.mnemonic == ZYDIS_MNEMONIC_MOV
                               ? origin_of(flow, instruction, &instruction->operands[1])
                               : new_root(flow);
  }
}

static bool is_on_the_way(const struct origin *part, const struct origin *whole) {
  return part->root == whole->root && part->load_count <= whole->load_count &&
         memcmp(part->offsets, whole->offsets, part->load_count * sizeof *part->offsets) == 0;
}

// Starts from the known register that leaves the fewest loads to repeat.
static uint64_t evaluate(const struct flow *flow, struct origin origin,
                         const struct registers *registers, const struct code_reader *reader) {
  bool is_known = origin.root == 0;
  uint64_t value = 0;
  size_t done = 0;
  for (unsigned number = X86_RSP; number < X86_REGISTER_COUNT; number++) {
    const struct origin *held = &flow->held[number];
    if (register_known(registers, number) && is_on_the_way(held, &origin) &&
        held->load_count >= done) {
      is_known = true;
      value = registers->value[number];
      done = held->load_count;
    }
  }
  for (; is_known && done < origin.load_count; done++)
    is_known =
        reader->read_data(reader->context, value + origin.offsets[done], &value, sizeof value);
  return is_known ? value : 0;
}

// It goes through the code in address order, as though no jump led into it.
uint64_t x86_guess_callee(const struct code_reader *reader, struct range before,
                          const struct registers *registers) {
  struct flow flow = {0};
  forget_all_but(&flow, 0);
  struct instruction instruction;
  for (uint64_t at = before.start; at < before.end && x86_fetch(reader, at, &instruction);) {
    at = next_address(&instruction);
    if (at == before.end && instruction.info.meta.category == ZYDIS_CATEGORY_CALL)
      return evaluate(&flow, origin_of(&flow, &instruction, instruction.operands), registers,
                      reader);
    execute(&flow, &instruction);
  }
  return 0;
}

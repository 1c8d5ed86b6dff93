// What one instruction does.
#include "coredump/arch/aarch64/decode.h"

enum {
  TAG_BITS = 8,
  MAX_HALVES_APART = 16, // instructions, between the ADRP and the ADD of one address
};

// The processor ignores an address's top byte, and the kernel reports it as bit 55 repeated.
static uint64_t untag(uint64_t address) {
  return (uint64_t)((int64_t)(address << TAG_BITS) >> TAG_BITS);
}

static bool register_value(const struct registers *registers, unsigned number, uint64_t *value) {
  *value = number > A64_SP ? 0 : registers->value[AARCH64_X(number)];
  return number > A64_SP || register_known(registers, AARCH64_X(number));
}

static struct memory_access describe_access(const struct a64_instruction *instruction,
                                            const struct registers *registers) {
  struct memory_access access = {
      .writes = instruction->operation != A64_LOAD,
      .on_stack = instruction->base == A64_SP && instruction->index == A64_NONE,
  };
  uint64_t address, index;
  if (!instruction->size || !register_value(registers, instruction->base, &address) ||
      !register_value(registers, instruction->index, &index))
    return access;
  if (instruction->writeback != A64_POST_INDEX)
    address += instruction->immediate + a64_index_value(instruction, index);
  access.known = true;
  access.range = (struct range){untag(address), untag(address) + instruction->size};
  access.misaligned = instruction->needs_alignment && address % instruction->size;
  return access;
}

// Some processors move the pointer to the block's end, and count up to zero from there.
static struct memory_access describe_block(const struct a64_instruction *instruction,
                                           const struct registers *registers, unsigned pointer) {
  uint64_t address, size = 0;
  bool known = register_value(registers, pointer, &address) &&
               register_value(registers, instruction->index, &size);
  struct range range = {untag(address), untag(address) + size};
  return (struct memory_access){known,
                                (int64_t)size < 0 ? (struct range){range.end, range.start} : range,
                                .writes = pointer == instruction->data};
}

static uint64_t address_taken(const struct code_reader *reader, const struct a64_instruction *sum) {
  struct a64_instruction earlier;
  for (uint64_t back = 1; back <= MAX_HALVES_APART && sum->index == A64_NONE; back++) {
    if (!a64_fetch(reader, sum->address - back * A64_BYTES, &earlier))
      break;
    if (earlier.written & a64_bit(sum->base))
      return earlier.operation == A64_PAGE ? earlier.immediate + sum->immediate : 0;
  }
  return 0;
}

static void describe_branch(const struct a64_instruction *branch, const struct registers *registers,
                            struct instruction_facts *facts) {
  facts->indirect = branch->base != A64_NONE && branch->operation != A64_RETURN;
  facts->has_value =
      register_value(registers, branch->base, &facts->value) && !branch->authenticates;
  facts->value = a64_branch_target(branch) ?: untag(facts->value);
}

// Division by zero does not trap on this architecture, so no instruction counts as a division.
static enum instruction_kind classify(enum a64_operation operation) {
  switch (operation) {
  case A64_CALL:
    return INSTRUCTION_CALL;
  case A64_JUMP:
    return INSTRUCTION_JUMP;
  case A64_RETURN:
    return INSTRUCTION_RETURN;
  case A64_TRAP:
    return INSTRUCTION_TRAP;
  default:
    return INSTRUCTION_OTHER;
  }
}

bool a64_examine(const struct code_reader *reader, uint64_t address,
                 const struct registers *registers, uint64_t thread_pointer,
                 struct instruction_facts *facts) {
  (void)thread_pointer; // code reads it into a general register first
  struct a64_instruction instruction;
  if (!a64_fetch(reader, address, &instruction))
    return false;
  enum a64_operation operation = instruction.operation;
  *facts = (struct instruction_facts){{address, address + A64_BYTES}, .kind = classify(operation)};
  if (a64_is_branch(&instruction))
    describe_branch(&instruction, registers, facts);
  if (operation == A64_ADD)
    facts->address_taken = address_taken(reader, &instruction);
  if (operation == A64_LOAD || operation == A64_STORE || operation == A64_ATOMIC)
    facts->accesses[facts->access_count++] = describe_access(&instruction, registers);
  if (operation == A64_COPY || operation == A64_FILL)
    facts->accesses[facts->access_count++] =
        describe_block(&instruction, registers, instruction.data);
  if (operation == A64_COPY)
    facts->accesses[facts->access_count++] =
        describe_block(&instruction, registers, instruction.base);
  return true;
}

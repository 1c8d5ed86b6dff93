// Where a call through a pointer led, from the registers that outlast the call.
#include "coredump/arch/aarch64/decode.h"

enum {
  MAX_STEPS_BACK = 32,
};

#define OUTLASTING UINT32_C(0xbff80000) // x19 to x29, and the stack pointer

// Goes back from the call in address order, as though no jump led into that code, until the pointer
// comes from a constant or from a register that has not been written since.
struct search {
  const struct code_reader *reader;
  const struct registers *registers;
  uint64_t lowest;  // the first instruction that is looked at
  uint32_t written; // between the one in hand and the call
};

// The register's value just before the instruction at `address`; 0 where unknown.
static uint64_t value_before(struct search *search, unsigned number, uint64_t address) {
  if (a64_bit(number) & OUTLASTING & ~search->written &&
      register_known(search->registers, AARCH64_X(number)))
    return search->registers->value[AARCH64_X(number)];
  struct a64_instruction source;
  do {
    address -= A64_BYTES;
    if (address < search->lowest || !a64_fetch(search->reader, address, &source) ||
        (a64_is_branch(&source) && source.operation != A64_CONDITIONAL_JUMP))
      return 0;
    search->written |= source.written;
  } while (!(source.written & a64_bit(number)));

  if (source.operation == A64_PAGE)
    return source.immediate;
  bool loads = source.operation == A64_LOAD && source.size >= WORD_BYTES && !source.writeback;
  if ((!loads && source.operation != A64_ADD) || source.index != A64_NONE)
    return 0;
  uint64_t base = value_before(search, source.base, address), word;
  uint64_t sum = base + source.immediate + (number == source.second_data ? WORD_BYTES : 0);
  if (!base || !loads)
    return base ? sum : 0;
  return search->reader->read_data(search->reader->context, sum, &word, sizeof word) ? word : 0;
}

uint64_t a64_guess_callee(const struct code_reader *reader, struct range before,
                          const struct registers *registers) {
  uint64_t reach = (uint64_t)MAX_STEPS_BACK * A64_BYTES;
  struct search search = {reader, registers,
                          .lowest = range_size(before) > reach ? before.end - reach : before.start};
  struct a64_instruction call;
  if (!a64_fetch(reader, before.end - A64_BYTES, &call) || call.operation != A64_CALL)
    return 0;
  return a64_branch_target(&call) ?: value_before(&search, call.base, call.address);
}

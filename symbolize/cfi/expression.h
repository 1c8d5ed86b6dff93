// The DWARF expressions that CFI uses. libdw parses them, but evaluates them only inside
// its own unwinder, which cannot be given a return address from elsewhere.
#ifndef SYMBOLIZE_CFI_EXPRESSION_H
#define SYMBOLIZE_CFI_EXPRESSION_H

#include "symbolize/cfi/rules.h"

#include <elfutils/libdw.h>

struct expression_inputs {
  const struct register_abi *abi;
  const struct registers *registers;
  struct word_reader memory;
  const uint64_t *cfa; // NULL while that is what is being computed
};

// The value of the register that DWARF gives this number, if it is known.
bool expression_register(const struct expression_inputs *inputs, uint64_t dwarf_number,
                         uint64_t *value);

// Whether the operation is "register plus offset", and if so which, by DWARF's number.
bool expression_register_offset(const Dwarf_Op *op, uint64_t *number, int64_t *offset);

// False for an unknown register, unreadable memory, or an operation that CFI does not use.
bool expression_evaluate(const Dwarf_Op *ops, size_t count, const struct expression_inputs *inputs,
                         uint64_t *result);

#endif

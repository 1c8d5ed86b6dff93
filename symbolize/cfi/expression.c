#include "symbolize/cfi/expression.h"

#include "common/array.h"

#include <dwarf.h>

bool expression_register(const struct expression_inputs *inputs, uint64_t dwarf_number,
                         uint64_t *value) {
  if (inputs->abi->vector_length && dwarf_number == inputs->abi->vector_length) {
    *value = inputs->memory.vector_words;
    return *value != 0;
  }
  unsigned number = register_from_dwarf(inputs->abi, dwarf_number);
  if (!register_known(inputs->registers, number))
    return false;
  *value = inputs->registers->value[number];
  return true;
}

bool expression_register_offset(const Dwarf_Op *op, uint64_t *number, int64_t *offset) {
  bool extended = op->atom == DW_OP_bregx;
  if (!extended && (op->atom < DW_OP_breg0 || op->atom > DW_OP_breg31))
    return false;
  *number = extended ? op->number : (uint64_t)(op->atom - DW_OP_breg0);
  *offset = (int64_t)(extended ? op->number2 : op->number);
  return true;
}

// The operations that push a value and pop none.
static bool operand(const Dwarf_Op *op, const struct expression_inputs *inputs, uint64_t *value) {
  uint64_t number;
  int64_t offset;
  if (expression_register_offset(op, &number, &offset)) {
    if (!expression_register(inputs, number, value))
      return false;
    *value += (uint64_t)offset;
  } else if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31) {
    *value = op->atom - DW_OP_lit0;
  } else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts) {
    *value = op->number;
  } else if (op->atom == DW_OP_call_frame_cfa && inputs->cfa) {
    *value = *inputs->cfa;
  } else {
    return false;
  }
  return true;
}

// The operations that pop two values and push one, which replaces `left`.
static bool combine(uint8_t atom, uint64_t *left, uint64_t right) {
  switch (atom) {
  case DW_OP_plus:
    *left += right;
    return true;
  case DW_OP_minus:
    *left -= right;
    return true;
  case DW_OP_mul:
    *left *= right;
    return true;
  case DW_OP_and:
    *left &= right;
    return true;
  case DW_OP_or:
    *left |= right;
    return true;
  case DW_OP_shl:
    *left = right < 64 ? *left << right : 0;
    return true;
  case DW_OP_ge:
    *left = (int64_t)*left >= (int64_t)right;
    return true;
  default:
    return false;
  }
}

bool expression_evaluate(const Dwarf_Op *ops, size_t count, const struct expression_inputs *inputs,
                         uint64_t *result) {
  uint64_t stack[16];
  size_t depth = 0;
  for (const Dwarf_Op *op = ops; op < ops + count; op++) {
    if (depth < ARRAY_LENGTH(stack) && operand(op, inputs, &stack[depth])) {
      depth++;
      continue;
    }
    if (!depth)
      return false;
    uint64_t *top = &stack[depth - 1];
    if (op->atom == DW_OP_plus_uconst) {
      *top += op->number;
    } else if (op->atom == DW_OP_deref) {
      if (!inputs->memory.read(inputs->memory.context, *top, top))
        return false;
    } else if (op->atom == DW_OP_drop || (depth > 1 && combine(op->atom, top - 1, *top))) {
      depth--;
    } else {
      return false;
    }
  }
  if (depth)
    *result = stack[depth - 1];
  return depth > 0;
}

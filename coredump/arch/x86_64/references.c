// Uses of addresses in a module's code. Decoding all of a large program would take seconds, so this
// looks for patterns of bytes at every offset. It finds some that are not there, and misses none.
#include "coredump/arch/x86_64/decode.h"

#include <string.h>

enum {
  CALL = 0xe8,
  JUMP = 0xe9,
  ESCAPE = 0x0f,
  BRANCHES = 0x80, // after an escape, with any condition in the low bits
  LOAD_ADDRESS = 0x8d,
  OPERAND_MASK = 0xc7,
  RELATIVE_OPERAND = 0x05,
};

void x86_find_references(struct span code, uint64_t address, bool is_fixed,
                         reference_visitor *visit, void *context) {
  for (size_t at = 2; at + sizeof(int32_t) <= code.size; at++) {
    uint8_t first = code.bytes[at - 2], second = code.bytes[at - 1];
    int32_t number;
    memcpy(&number, code.bytes + at, sizeof number);
    uint64_t here = address + at, target = here + sizeof number + (uint64_t)number;
    if (second == CALL || second == JUMP || (first == ESCAPE && (second & 0xf0) == BRANCHES))
      visit(context, here, target, second == CALL ? REFERENCE_CALL : REFERENCE_JUMP);
    else if (first == LOAD_ADDRESS && (second & OPERAND_MASK) == RELATIVE_OPERAND)
      visit(context, here, target, REFERENCE_ADDRESS);
    if (is_fixed && (uint32_t)number - address < code.size)
      visit(context, here, (uint32_t)number, REFERENCE_ADDRESS);
  }
}

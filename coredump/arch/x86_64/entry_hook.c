// Where in its code a function has yet to push its entry on the software shadow stack.
#include "common/array.h"
#include "coredump/arch/x86_64/decode.h"
#include "runtime/abi/hooks.h"

#include <stdlib.h>
#include <string.h>

enum {
  SLOT_NOP_BYTES = 8
};

enum place {
  UNSEEN,
  SEEN,
  PUSHED, // a gate ends here, with the entry in place
};

static bool decode_at(const struct function_code *function, uint64_t address,
                      struct instruction *instruction) {
  return range_holds(function->range, address) &&
         decode(function->bytes + (address - function->range.start), function->range.end - address,
                address, instruction);
}

bool x86_calls_entry_hook(const struct function_code *function, const struct instruction *call) {
  ARRAY_FOR_EACH (hook, function->entry_hooks, function->entry_hook_count)
    if (call->info.meta.category == ZYDIS_CATEGORY_CALL && range_holds(*hook, branch_target(call)))
      return true;
  return false;
}

bool x86_slot_nop_follows(const struct function_code *function, const struct instruction *call) {
  uint64_t nop = next_address(call);
  uint32_t start = 0;
  if (function->range.end - nop >= SLOT_NOP_BYTES)
    memcpy(&start, function->bytes + (nop - function->range.start), sizeof start);
  return start == (SLOT_NOP_SP << 24 | SLOT_NOP_START) ||
         start == (SLOT_NOP_FP << 24 | SLOT_NOP_START);
}

// A stub calls the hook, and jumps back to where its gate ends.
static void find_pushes(const struct function_code *function, uint8_t *places) {
  struct instruction call, jump;
  for (uint64_t at = function->range.start; decode_at(function, at, &call);
       at = next_address(&call))
    if (x86_calls_entry_hook(function, &call) && x86_slot_nop_follows(function, &call) &&
        decode_at(function, next_address(&call) + SLOT_NOP_BYTES, &jump) &&
        jump.info.mnemonic == ZYDIS_MNEMONIC_JMP &&
        range_holds(function->range, branch_target(&jump)))
      places[branch_target(&jump) - function->range.start] = PUSHED;
}

bool x86_awaits_entry(const struct function_code *function, uint64_t address) {
  AUTO_FREE uint8_t *places = calloc(range_size(function->range), sizeof *places);
  AUTO_FREE uint64_t *pending = calloc(range_size(function->range), sizeof *pending);
  if (!places || !pending)
    return false;
  find_pushes(function, places);
  size_t count = 0;
  pending[count++] = function->range.start;
  while (count) {
    struct instruction instruction;
    for (uint64_t at = pending[--count];
         decode_at(function, at, &instruction) && places[at - function->range.start] == UNSEEN;
         at = next_address(&instruction)) {
      places[at - function->range.start] = SEEN;
      if (address - at < instruction.info.length)
        return true;
      ZydisInstructionCategory category = instruction.info.meta.category;
      if (category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR)
        pending[count++] = branch_target(&instruction);
      if (category == ZYDIS_CATEGORY_UNCOND_BR || category == ZYDIS_CATEGORY_RET ||
          x86_calls_entry_hook(function, &instruction))
        break;
    }
  }
  return false;
}

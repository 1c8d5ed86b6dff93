// Where in its code a function has yet to push its entry on the software shadow stack.
#include "coredump/arch/aarch64/entry_hook.h"

#include "common/array.h"

#include <stdlib.h>

enum {
  // The call of the hook, its two no-ops, and a load of x30, end a gate that pushes.
  SLOW_PATH_INSTRUCTIONS = 4,
};

bool a64_calls_entry_hook(const struct function_code *function, uint64_t address) {
  struct a64_instruction call = a64_decode_in(function, address);
  ARRAY_FOR_EACH (hook, function->entry_hooks, function->entry_hook_count)
    if (call.operation == A64_CALL && range_holds(*hook, a64_branch_target(&call)))
      return true;
  return false;
}

// The fast path jumps to the load, or past it.
static void close_ends_of_pushes(const struct function_code *function, bool *closed, size_t count) {
  for (size_t i = 0; i + SLOW_PATH_INSTRUCTIONS < count; i++) {
    uint64_t at = function->range.start + i * A64_BYTES;
    if (a64_slot_nop_follows(function, at) && a64_calls_entry_hook(function, at))
      closed[i + SLOW_PATH_INSTRUCTIONS - 1] = closed[i + SLOW_PATH_INSTRUCTIONS] = true;
  }
}

// Goes forward from wherever the return address has not been saved yet.
bool a64_awaits_entry(const struct function_code *function, const struct flow_point *points,
                      uint64_t address) {
  uint64_t start = function->range.start;
  size_t count = range_size(function->range) / A64_BYTES, pending_count = 0;
  AUTO_FREE bool *closed = calloc(count, sizeof *closed);
  AUTO_FREE size_t *pending = calloc(2 * count, sizeof *pending);
  if (!closed || !pending)
    return false;
  close_ends_of_pushes(function, closed, count);
  for (size_t i = 0; i < count; i++)
    if (points[i].state && points[i].state->saved[AARCH64_X30].where == NOT_SAVED)
      pending[pending_count++] = i;
  while (pending_count) {
    for (size_t i = pending[--pending_count]; i < count && !closed[i]; i++) {
      struct a64_instruction instruction = a64_decode_in(function, start + i * A64_BYTES);
      closed[i] = true;
      if (address - instruction.address < A64_BYTES)
        return true;
      if (instruction.operation == A64_JUMP || instruction.operation == A64_CONDITIONAL_JUMP)
        pending[pending_count++] = (a64_branch_target(&instruction) - start) / A64_BYTES;
      if (!effect_goes_on(&points[i].effect) || a64_calls_entry_hook(function, instruction.address))
        break;
    }
  }
  return false;
}

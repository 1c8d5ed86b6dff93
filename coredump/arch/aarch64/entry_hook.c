// A function's calls of the software shadow stack's hooks.
#include "coredump/arch/aarch64/decode.h"
#include "symbolize/base/array.h"

bool a64_calls_entry_hook(const struct function_code *function, uint64_t address) {
  struct a64_instruction call = a64_decode_in(function, address);
  ARRAY_FOR_EACH (hook, function->entry_hooks, function->entry_hook_count)
    if (range_holds(*hook, a64_branch_target(&call)))
      return true;
  return false;
}

// Inline code follows each of its calls with a MOVK into the zero register.
bool a64_marker_follows(const struct function_code *function, uint64_t address) {
  if (!range_holds(function->range, address + A64_BYTES))
    return false;
  struct a64_instruction marker = a64_decode_in(function, address + A64_BYTES);
  return marker.operation == A64_INSERT && marker.data == A64_ZERO;
}

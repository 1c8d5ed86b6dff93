/* Calls of the entry hooks, of which AArch64 has none. */
#include "runtime/run/calls.h"

bool arch_next_call(const struct span *code, size_t *offset, struct call *call) {
  (void)code, (void)offset, (void)call;
  return false;
}

bool arch_hooks_compiler(const struct file *block, enum hook_kind *kind) {
  (void)block, (void)kind;
  return false;
}

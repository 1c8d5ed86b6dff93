#include "runtime/lib/unwind/calls.h"

#include "runtime/lib/sys/own_maps.h"
#include "runtime/lib/unwind/cfi.h"

static bool is_signal_trampoline(uintptr_t address) {
  return shstk_range_readable(address, ARCH_TRAMPOLINE_BYTES) &&
         arch_is_signal_trampoline((const void *)address);
}

bool shstk_is_return_address(uintptr_t word) {
  return shstk_arch_follows_call(word) || is_signal_trampoline(word);
}

static bool is_tail_call_target(uintptr_t target, const struct cfi *wanted) {
  struct cfi cfi;
  return shstk_arch_stub_target(target) ||
         (shstk_cfi_find(target, &cfi) && (cfi.start == target || cfi.start == wanted->start));
}

static bool may_jump_out(const struct cfi *from, const struct cfi *wanted) {
  for (uintptr_t at = from->start; at && at < from->end; at++) {
    bool indirect;
    uintptr_t target = shstk_arch_jump_target(at, from->end - at, &indirect);
    bool leaves = target && (target < from->start || target >= from->end);
    if (indirect || (leaves && is_tail_call_target(target, wanted)))
      return true;
  }
  return false;
}

bool shstk_may_return_to(uintptr_t pc, uintptr_t word) {
  struct cfi caller, called, running;
  if (is_signal_trampoline(word))
    return true;
  /* A function may start just after another's last call, which does not return. */
  if (!shstk_arch_follows_call(word) || (shstk_cfi_find(word, &caller) && caller.start == word))
    return false;
  bool indirect;
  uintptr_t callee = shstk_arch_callee_before(word, &indirect);
  if (indirect)
    return true;
  callee = shstk_arch_stub_target(callee) ?: callee;
  if (!shstk_readable(callee))
    return false;
  return !shstk_cfi_find(callee, &called) || !shstk_cfi_find(pc, &running) ||
         called.start == running.start || called.start != callee ||
         shstk_arch_is_retpoline(callee) || may_jump_out(&called, &running);
}

bool shstk_may_be_code(uintptr_t address) {
  struct cfi cfi;
  if (shstk_cfi_find(address, &cfi))
    return true;
  struct mapping mapping;
  return shstk_readable(address) &&
         (shstk_mapping_find(address, &mapping) < 0 || mapping.executable);
}

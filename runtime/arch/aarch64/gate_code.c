/* Recognizing shstk-cc's inline code, of which AArch64 has none. */
#include "runtime/arch/aarch64/code.h"

bool shstk_arch_is_marker(uintptr_t address) {
  (void)address;
  return false;
}

bool shstk_arch_may_be_in_gate(uintptr_t pc) {
  (void)pc;
  return false;
}

/* Recognizing shstk-cc's inline code. as/gates.c writes it. */
#include "runtime/abi/hooks.h"
#include "runtime/lib/arch/aarch64/code.h"

#define READ_THREAD_POINTER 0xd53bd050 /* mrs x16, tpidr_el0 */
#define LONGEST_GATE 32                /* instructions */

bool shstk_arch_is_marker(uintptr_t address) {
  return is(instruction_at(address), A64_MARKER, A64_MARKER_MASK);
}

bool shstk_arch_may_be_in_gate(uintptr_t pc) {
  for (size_t back = 1; back <= LONGEST_GATE; back++)
    if (instruction_at(pc - back * INSTRUCTION_BYTES) == READ_THREAD_POINTER)
      return true;
  return false;
}

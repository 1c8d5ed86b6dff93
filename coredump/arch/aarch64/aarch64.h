// What the files of the AArch64 table share.
#ifndef COREDUMP_ARCH_AARCH64_AARCH64_H
#define COREDUMP_ARCH_AARCH64_AARCH64_H

#include "coredump/arch/arch.h"

// The engine's numbers for the registers.
enum aarch64_register {
  AARCH64_PC = REGISTER_PC,
  AARCH64_SP = REGISTER_SP,
  AARCH64_X29 = REGISTER_FP,
  AARCH64_X19,
  AARCH64_X30 = AARCH64_X19 + 10,
  AARCH64_X0,
  AARCH64_REGISTER_COUNT = AARCH64_X0 + 19,
};

// For a register as an instruction or DWARF numbers it, from x0 to the stack pointer.
#define AARCH64_X(n)                                                                               \
  ((n) < 19    ? AARCH64_X0 + (n)                                                                  \
   : (n) < 29  ? AARCH64_X19 + (n)-19                                                              \
   : (n) == 29 ? AARCH64_X29                                                                       \
   : (n) == 30 ? AARCH64_X30                                                                       \
               : AARCH64_SP)

extern const struct arch arch_aarch64;
extern const struct instruction_set a64_instructions;

bool a64_set_traps(int32_t tid, const struct traps *old, const struct traps *new);
size_t a64_trapped_word(int32_t tid, const struct traps *traps, uint64_t address);

#endif

// What the files of the x86-64 table share.
#ifndef COREDUMP_ARCH_X86_64_X86_64_H
#define COREDUMP_ARCH_X86_64_X86_64_H

#include "coredump/arch/arch.h"

enum x86_register {
  X86_RIP = REGISTER_PC,
  X86_RSP = REGISTER_SP,
  X86_RBP = REGISTER_FP,
  X86_RBX,
  X86_R12,
  X86_R13,
  X86_R14,
  X86_R15,
  X86_RAX,
  X86_RDX,
  X86_RCX,
  X86_RSI,
  X86_RDI,
  X86_R8,
  X86_R9,
  X86_R10,
  X86_R11,
  X86_REGISTER_COUNT,
};

enum {
  X86_PAGE_BYTES = 4096,
  X86_CANARY_OFFSET = 0x28, // from the base of FS
};

extern const struct arch arch_x86_64;
extern const struct instruction_set x86_instructions;

bool x86_set_traps(int32_t tid, const struct traps *old, const struct traps *new);
size_t x86_trapped_word(int32_t tid, const struct traps *traps, uint64_t address);

#endif

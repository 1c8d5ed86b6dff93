/* What the files that read A64 code share. */
#ifndef RUNTIME_LIB_ARCH_AARCH64_CODE_H
#define RUNTIME_LIB_ARCH_AARCH64_CODE_H

#include "runtime/lib/sys/system.h"

#define INSTRUCTION_BYTES sizeof(uint32_t)

/* 0, which is no instruction, if none can be read there. */
static inline uint32_t instruction_at(uintptr_t address) {
  bool readable = address % INSTRUCTION_BYTES == 0 && shstk_readable(address);
  return readable ? *(const uint32_t *)address : 0;
}

/* The last two arguments are usually one macro, which names a kind of instruction. */
static inline bool is(uint32_t instruction, uint32_t bits, uint32_t mask) {
  return (instruction & mask) == bits;
}

#endif

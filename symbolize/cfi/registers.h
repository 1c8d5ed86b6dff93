// The general registers of any 64-bit architecture, and what its ABI says of them.
#ifndef SYMBOLIZE_CFI_REGISTERS_H
#define SYMBOLIZE_CFI_REGISTERS_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

// Registers are numbered by role, not as DWARF does it. These three come first on every
// architecture, then the others that survive a call, then the rest.
enum {
  REGISTER_PC,
  REGISTER_SP,
  REGISTER_FP,        // the frame pointer, in a function that keeps one
  MAX_REGISTERS = 33, // 32 and a program counter
  NO_REGISTER = MAX_REGISTERS,
};

#define REGISTER_BIT(number) (UINT64_C(1) << (number))

struct register_abi {
  unsigned count;
  const uint8_t *from_dwarf; // our number for each of DWARF's, which run from 0 to count - 1
  uint64_t callee_saved;     // one bit a register
  uint64_t exception_data;   // those in which a landing pad is given its exception
  unsigned return_address;   // where a call leaves it: a link register, or REGISTER_PC for none
  unsigned base_pointer;     // from which locals are placed where SP moves and FP is not aligned
  unsigned vector_length;    // DWARF's number for the pseudo-register that has it; 0 for none
};

static inline unsigned register_from_dwarf(const struct register_abi *abi, uint64_t dwarf_number) {
  return dwarf_number < abi->count ? abi->from_dwarf[dwarf_number] : NO_REGISTER;
}

static inline bool register_is_callee_saved(const struct register_abi *abi, unsigned number) {
  return abi->callee_saved >> number & 1;
}

// The mask that has every register's bit.
static inline uint64_t registers_all(const struct register_abi *abi) {
  return REGISTER_BIT(abi->count) - 1;
}

struct registers {
  uint64_t known; // one bit a register
  uint64_t value[MAX_REGISTERS];
};

// The number may be NO_REGISTER.
static inline bool register_known(const struct registers *registers, unsigned number) {
  return registers->known >> number & 1;
}

static inline void register_set(struct registers *registers, unsigned number, uint64_t value) {
  registers->value[number] = value;
  registers->known |= REGISTER_BIT(number);
}

static inline void register_forget(struct registers *registers, unsigned number) {
  registers->value[number] = 0;
  registers->known &= ~REGISTER_BIT(number);
}

// Sets the first `count` registers, each from its offset in the bytes.
static inline void registers_load(struct registers *registers, unsigned count, const void *bytes,
                                  const uint16_t *offsets) {
  for (unsigned number = 0; number < count; number++)
    memcpy(&registers->value[number], (const char *)bytes + offsets[number], sizeof(uint64_t));
  registers->known = REGISTER_BIT(count) - 1;
}

#endif

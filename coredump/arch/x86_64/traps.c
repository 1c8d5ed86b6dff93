// A traced thread's debug registers, which ptrace shows as words of `struct user`.
#include "coredump/arch/x86_64/x86_64.h"

#include <sys/ptrace.h>

enum {
  USER_DEBUG_REGISTERS = 848, // the offset of u_debugreg
  STATUS_REGISTER = 6,
  CONTROL_REGISTER = 7,
  ON_EXECUTION = 0x0, // these two are a condition and a length, as DR7 has them
  ON_WRITE_OF_WORD = 0x9,
};

static bool set_register(int32_t tid, size_t number, uint64_t value) {
  return ptrace(PTRACE_POKEUSER, tid, USER_DEBUG_REGISTERS + number * WORD_BYTES, value) == 0;
}

// Each register always has the same use, so the kernel never finds its address misaligned.
bool x86_set_traps(int32_t tid, const struct traps *old, const struct traps *new) {
  (void)old;
  uint64_t control = 0;
  for (size_t i = 0; i <= TRAP_WORDS; i++) {
    uint64_t address = i < TRAP_WORDS ? new->words[i] : new->instruction;
    uint64_t condition = i < TRAP_WORDS ? ON_WRITE_OF_WORD : ON_EXECUTION;
    if (address && !set_register(tid, i, address))
      return false;
    control |= address ? UINT64_C(1) << 2 * i | condition << (16 + 4 * i) : 0;
  }
  return set_register(tid, CONTROL_REGISTER, control);
}

size_t x86_trapped_word(int32_t tid, const struct traps *traps, uint64_t address) {
  (void)traps, (void)address;
  size_t status = USER_DEBUG_REGISTERS + STATUS_REGISTER * WORD_BYTES;
  return ptrace(PTRACE_PEEKUSER, tid, status, NULL) >> 1 & 1;
}

// A traced thread's breakpoint and watchpoint registers, which ptrace shows as two regsets.
#include "coredump/arch/aarch64/aarch64.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

// A control register has a mask of bytes, a kind of access, the exception level and an enable bit.
enum {
  ENABLED = 1,
  IN_USER_MODE = 2 << 1,
  ON_EXECUTION = 0x0f << 5 | IN_USER_MODE,
  ON_WRITE_OF_WORD = 0xff << 5 | 2 << 3 | IN_USER_MODE,
};

// The start of the kernel's struct user_hwdebug_state.
struct debug_regset {
  uint32_t information, padding;
  struct {
    uint64_t address;
    uint32_t control, padding;
  } pairs[TRAP_WORDS];
};

static bool set_regset(int32_t tid, uintptr_t type, uint32_t control, const uint64_t *addresses,
                       size_t count) {
  struct debug_regset regset = {0};
  for (size_t i = 0; i < count; i++) {
    regset.pairs[i].address = addresses[i];
    regset.pairs[i].control = control | (addresses[i] ? ENABLED : 0);
  }
  struct iovec vector = {&regset,
                         offsetof(struct debug_regset, pairs) + count * sizeof *regset.pairs};
  return ptrace(PTRACE_SETREGSET, tid, type, &vector) == 0;
}

bool a64_set_traps(int32_t tid, const struct traps *old, const struct traps *new) {
  return (memcmp(old->words, new->words, sizeof new->words) == 0 ||
          set_regset(tid, NT_ARM_HW_WATCH, ON_WRITE_OF_WORD, new->words, TRAP_WORDS)) &&
         (old->instruction == new->instruction ||
          set_regset(tid, NT_ARM_HW_BREAK, ON_EXECUTION, &new->instruction, 1));
}

// The address may be any that the instruction touches, so the nearer word is meant.
size_t a64_trapped_word(int32_t tid, const struct traps *traps, uint64_t address) {
  (void)tid;
  return llabs((int64_t)(traps->words[1] - address)) < llabs((int64_t)(traps->words[0] - address));
}

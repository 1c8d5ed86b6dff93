#include "coredump/target/x86.h"

#include <string.h>
#include <ucontext.h>

#define PLACES(name, NAME)                                                                         \
  [DWARF_##NAME] = {offsetof(struct user_regs_struct, name), REG_##NAME, #name}

static const struct {
  size_t user_offset;
  int context_index;
  const char *name;
} places[REGISTER_COUNT] = {
    PLACES(rax, RAX), PLACES(rdx, RDX), PLACES(rcx, RCX), PLACES(rbx, RBX), PLACES(rsi, RSI),
    PLACES(rdi, RDI), PLACES(rbp, RBP), PLACES(rsp, RSP), PLACES(r8, R8),   PLACES(r9, R9),
    PLACES(r10, R10), PLACES(r11, R11), PLACES(r12, R12), PLACES(r13, R13), PLACES(r14, R14),
    PLACES(r15, R15), PLACES(rip, RIP),
};

enum {
  USER_CODE_SEGMENT = 0x33,
  CONTEXT_FLAGS = 0x7, // UC_FP_XSTATE, UC_SIGCONTEXT_SS and UC_STRICT_RESTORE_SS
};

size_t x86_register_offset(enum dwarf_register number) {
  return places[number].user_offset;
}

size_t x86_context_offset(enum dwarf_register number) {
  return offsetof(ucontext_t, uc_mcontext.gregs) +
         (size_t)places[number].context_index * WORD_BYTES;
}

const char *x86_register_name(enum dwarf_register number) {
  return places[number].name;
}

void x86_set_registers(struct thread *thread, const struct user_regs_struct *from) {
  for (size_t number = 0; number < REGISTER_COUNT; number++)
    memcpy(&thread->registers.value[number], (const char *)from + places[number].user_offset,
           WORD_BYTES);
  thread->registers.known = ALL_REGISTERS;
  thread->thread_pointer = from->fs_base;
}

bool x86_parse_context(const void *bytes, uint64_t address, struct signal_context *context) {
  struct {
    uint64_t flags, link;
    stack_t stack;
    uint64_t general[NGREG];
    uint64_t float_state;
  } saved;
  _Static_assert(sizeof saved <= SIGNAL_CONTEXT_BYTES, "callers pass enough");
  memcpy(&saved, bytes, sizeof saved);

  // The kernel puts the floating-point state just above the frame, aligned for XSAVE.
  if ((saved.flags & ~(uint64_t)CONTEXT_FLAGS) || saved.link ||
      (saved.general[REG_CSGSFS] & 0xffff) != USER_CODE_SEGMENT || saved.float_state % 64 ||
      saved.float_state - address > PAGE_BYTES)
    return false;

  for (size_t number = 0; number < REGISTER_COUNT; number++)
    context->registers.value[number] = saved.general[places[number].context_index];
  context->registers.known = ALL_REGISTERS;
  context->trap = (uint8_t)saved.general[REG_TRAPNO];
  context->fault_address = saved.general[REG_CR2];
  context->fetch_faulted = saved.general[REG_TRAPNO] == TRAP_PAGE_FAULT &&
                           saved.general[REG_CR2] == saved.general[REG_RIP];
  return true;
}

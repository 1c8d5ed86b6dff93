// How Linux on x86-64 lays out a thread's registers: in cores, for ptrace and in signal frames.
#ifndef COREDUMP_TARGET_X86_H
#define COREDUMP_TARGET_X86_H

#include "coredump/target/target.h"

#include <sys/user.h>

enum {
  NOTE_SHADOW_POINTER = 0x204,  // NT_X86_SHSTK, for a core's note and for PTRACE_GETREGSET
  CODE_CONTROL_PROTECTION = 10, // SEGV_CPERR
  SIGNAL_CONTEXT_BYTES = 256,   // as much of a ucontext as x86_parse_context reads
  CANARY_OFFSET = 0x28,         // of the stack protector's value, from the thread pointer
};

void x86_set_registers(struct thread *thread, const struct user_regs_struct *from);

// Where a register lies in a `struct user_regs_struct`.
size_t x86_register_offset(enum dwarf_register number);

// Where it lies in a ucontext.
size_t x86_context_offset(enum dwarf_register number);

const char *x86_register_name(enum dwarf_register number);

// The processor's exceptions, by their vectors.
enum trap {
  TRAP_DIVIDE = 0,
  TRAP_OPCODE = 6,
  TRAP_STACK_SEGMENT = 12,
  TRAP_PROTECTION = 13,
  TRAP_PAGE_FAULT = 14,
  TRAP_FLOATING_POINT = 19,
};

struct signal_context {
  struct registers registers;
  bool fetch_faulted; // the signal came because RIP points at no code
  // Of the thread's last exception, which need not be what sent this signal.
  enum trap trap;
  uint64_t fault_address;
};

// Reads the ucontext that lies at `address`. False unless it looks as the kernel wrote it.
bool x86_parse_context(const void *bytes, uint64_t address, struct signal_context *context);

#endif

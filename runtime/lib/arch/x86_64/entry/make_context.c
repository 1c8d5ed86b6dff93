/* makecontext, which follows the calling convention. */
#include <stdarg.h>

#include "runtime/lib/flow/flow.h"

#define REGISTER_AT(name) offsetof(ucontext_t, uc_mcontext.gregs[REG_##name]) == UC_##name
_Static_assert(REGISTER_AT(R8) && REGISTER_AT(R9) && REGISTER_AT(R12) && REGISTER_AT(R13) &&
                   REGISTER_AT(R14) && REGISTER_AT(R15) && REGISTER_AT(RDI) && REGISTER_AT(RSI) &&
                   REGISTER_AT(RBP) && REGISTER_AT(RBX) && REGISTER_AT(RDX) && REGISTER_AT(RCX) &&
                   REGISTER_AT(RSP) && REGISTER_AT(RIP) &&
                   offsetof(ucontext_t, uc_mcontext.fpregs) == UC_FPREGS &&
                   offsetof(ucontext_t, __fpregs_mem) == UC_FPREGS_MEM &&
                   offsetof(ucontext_t, __fpregs_mem.mxcsr) == UC_MXCSR &&
                   offsetof(struct process, enabled_by_glibc) == PROCESS_ENABLED_BY_GLIBC,
               "offsets.h");
_Static_assert(sizeof((mcontext_t *)0)->__reserved1 >= ARCH_CONTEXT_SPARE_BYTES, "arch.h");

/* In context_start.S. */
void shstk_context_start(void);

void shstk_make_context(ucontext_t *registers, void (*function)(void), int count, ...) {
  static const int argument_registers[] = {REG_RDI, REG_RSI, REG_RDX, REG_RCX, REG_R8, REG_R9};
  const int in_registers = sizeof argument_registers / sizeof *argument_registers;
  greg_t *gregs = registers->uc_mcontext.gregs;
  uintptr_t high = (uintptr_t)registers->uc_stack.ss_sp + registers->uc_stack.ss_size;
  size_t on_stack = count > in_registers ? (size_t)(count - in_registers) : 0;
  greg_t *sp = (greg_t *)((high - (on_stack + 1) * sizeof *sp) & ~(uintptr_t)15);

  /* The standard says int, but glibc passes whole registers, and programs rely on it. */
  va_list arguments;
  va_start(arguments, count);
  for (int i = 0; i < count; i++)
    *(i < in_registers ? &gregs[argument_registers[i]] : &sp[i - in_registers]) =
        va_arg(arguments, greg_t);
  va_end(arguments);

  gregs[REG_RIP] = (greg_t)shstk_context_start;
  gregs[REG_RSP] = (greg_t)sp;
  gregs[REG_RBP] = 0;
  gregs[REG_R12] = (greg_t)function;
  gregs[REG_RBX] = (greg_t)registers->uc_link;
  shstk_context_made(registers);
}

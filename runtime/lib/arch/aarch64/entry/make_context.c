/* makecontext, which follows the calling convention. */
#include <stdarg.h>

#include "runtime/lib/flow/flow.h"

#define ARGUMENT_REGISTERS 8

_Static_assert(offsetof(ucontext_t, uc_mcontext.regs) == UC_X(0) &&
                   offsetof(ucontext_t, uc_mcontext.sp) == UC_SP && UC_SP == UC_X(31) &&
                   offsetof(ucontext_t, uc_mcontext.pc) == UC_PC &&
                   offsetof(ucontext_t, uc_mcontext.__reserved) == UC_RECORDS &&
                   offsetof(struct process, enabled_by_glibc) == PROCESS_ENABLED_BY_GLIBC,
               "offsets.h");

/* In context_start.S. */
void shstk_context_start(void);

void shstk_make_context(ucontext_t *registers, void (*function)(void), int count, ...) {
  mcontext_t *saved = &registers->uc_mcontext;
  uintptr_t high = (uintptr_t)registers->uc_stack.ss_sp + registers->uc_stack.ss_size;
  size_t on_stack = count > ARGUMENT_REGISTERS ? (size_t)(count - ARGUMENT_REGISTERS) : 0;
  unsigned long long *sp = (void *)((high - on_stack * sizeof *sp) & ~(uintptr_t)15);

  /* The standard says int, but glibc passes whole registers, and programs rely on it. */
  va_list arguments;
  va_start(arguments, count);
  for (int i = 0; i < count; i++)
    *(i < ARGUMENT_REGISTERS ? &saved->regs[i] : &sp[i - ARGUMENT_REGISTERS]) =
        va_arg(arguments, unsigned long long);
  va_end(arguments);

  saved->pc = (uintptr_t)shstk_context_start;
  saved->sp = (uintptr_t)sp;
  saved->regs[19] = (uintptr_t)registers->uc_link;
  saved->regs[20] = (uintptr_t)function;
  saved->regs[29] = saved->regs[30] = 0;
  shstk_context_made(registers);
}

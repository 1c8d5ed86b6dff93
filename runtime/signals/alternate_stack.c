/* Each thread's signal stack, on which a crash can be handled when the ordinary stack is exhausted
 * or its pointer is wild. It is the alternate stack whenever the program has none.
 *
 * It is also lent out while a handler runs on a small stack of the program's. If that handler
 * aborts, the kernel needs room for a second signal frame, and only because we catch SIGABRT. */
#include <errno.h>
#include <sys/mman.h>

#include "runtime/signals/signals.h"

/* What a handler is taken to use, of the program's stack, before it may raise a signal. */
#define HANDLER_BYTES 8192

#ifndef SS_AUTODISARM
#define SS_AUTODISARM INT32_MIN
#endif

REAL(sigaltstack);

/* In call_on_stack.S. */
void shstk_call_on_stack(void *argument, void (*function)(void *), char *top);

static bool stack_holds(const stack_t *stack, uintptr_t address) {
  return address - (uintptr_t)stack->ss_sp - 1 < stack->ss_size;
}

static bool is_ours(const stack_t *stack) {
  return stack->ss_sp && stack->ss_sp == shstk_self.signal_stack;
}

static void note_bounds(const stack_t *stack) {
  shstk_self.alternate_size = 0;
  signal_fence();
  shstk_self.alternate_low = (uintptr_t)stack->ss_sp;
  signal_fence();
  if (!(stack->ss_flags & SS_DISABLE))
    shstk_self.alternate_size = stack->ss_size;
}

static stack_t kernel_stack(void) {
  stack_t now = {0};
  SYSCALL(SYS_sigaltstack, 0, &now);
  return now;
}

static bool use_ours(stack_t *old) {
  stack_t ours = {.ss_sp = shstk_self.signal_stack, .ss_size = SIGNAL_STACK_BYTES};
  return ours.ss_sp && SYSCALL(SYS_sigaltstack, &ours, old) == 0;
}

/* With a guard below only, for each mapping lowers the number of threads that a process can have.
 */
static char *map_stack(void) {
  char *guard = shstk_map(PAGE_BYTES + SIGNAL_STACK_BYTES);
  if (!guard)
    return NULL;
  SYSCALL(SYS_mprotect, guard, PAGE_BYTES, PROT_NONE);
  return guard + PAGE_BYTES;
}

void shstk_signal_stack_install(void) {
  if (shstk_self.signal_stack || shstk_self.in_vfork)
    return;
  shstk_self.signal_stack = map_stack();
  if (kernel_stack().ss_flags & SS_DISABLE)
    use_ours(NULL);
}

void shstk_signal_stack_unmap(char *stack) {
  if (stack)
    shstk_unmap(stack - PAGE_BYTES, PAGE_BYTES + SIGNAL_STACK_BYTES);
}

void shstk_signal_stack_remove(void) {
  char *ours = shstk_self.signal_stack;
  stack_t none = {.ss_flags = SS_DISABLE};
  if (!ours || (kernel_stack().ss_sp == ours && SYSCALL(SYS_sigaltstack, &none, 0) < 0))
    return;
  shstk_self.signal_stack = NULL;
  shstk_signal_stack_unmap(ours);
}

void shstk_signal_stack_call(void (*function)(void *), void *argument) {
  if (shstk_self.signal_stack && !on_signal_stack((uintptr_t)__builtin_frame_address(0)))
    shstk_call_on_stack(argument, function, shstk_self.signal_stack + SIGNAL_STACK_BYTES);
  else
    function(argument);
}

bool shstk_signal_stack_is_cramped(const ucontext_t *context) {
  const stack_t *stack = &context->uc_stack;
  return shstk_self.signal_stack && !is_ours(stack) && stack_holds(stack, (uintptr_t)context) &&
         (uintptr_t)context - (uintptr_t)stack->ss_sp <
             shstk_process.signal_frame_bytes + HANDLER_BYTES;
}

/* The return from the handler puts the program's stack back, for the signal's frame names it. */
void shstk_signal_stack_lend(void) {
  stack_t old = {0};
  if (!shstk_self.in_vfork && use_ours(&old) && !is_ours(&old) && !(old.ss_flags & SS_DISABLE)) {
    note_bounds(&old);
    shstk_self.displaced = old;
  }
}

void shstk_signal_stack_take_back(ucontext_t *context) {
  stack_t *displaced = &shstk_self.displaced;
  if (!displaced->ss_size)
    return;
  stack_t now = context ? context->uc_stack : kernel_stack();
  if (is_ours(&now) && context) {
    uintptr_t sp = (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
    if (!stack_holds(displaced, sp) && !on_signal_stack(sp))
      context->uc_stack = *displaced;
  } else if (!is_ours(&now) || SYSCALL(SYS_sigaltstack, displaced, 0) == 0) {
    displaced->ss_size = 0;
  }
}

/* What the program would be told, had it not been given ours. */
static stack_t apparent_stack(void) {
  stack_t stack = shstk_self.displaced;
  if (!stack.ss_size)
    return (stack_t){.ss_flags = SS_DISABLE};
  uintptr_t sp = (uintptr_t)__builtin_frame_address(0);
  stack.ss_flags &= SS_AUTODISARM;
  stack.ss_flags |= stack_holds(&stack, sp) || on_signal_stack(sp) ? SS_ONSTACK : 0;
  return stack;
}

WRAPPER(int, sigaltstack, (const stack_t *stack, stack_t *old)) {
  if (stack && apparent_stack().ss_flags & SS_ONSTACK) {
    errno = EPERM;
    return -1;
  }
  if (__real_sigaltstack(stack, old) < 0)
    return -1;
  if (old && is_ours(old))
    *old = apparent_stack();
  if (stack && !shstk_self.in_vfork) {
    stack_t now = kernel_stack();
    shstk_self.displaced.ss_size = 0;
    note_bounds(&now);
    if (now.ss_flags & SS_DISABLE)
      use_ours(NULL);
  }
  return 0;
}

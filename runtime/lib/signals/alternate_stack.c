/* The program's alternate signal stack, and keeping ours out of its sight.
 *
 * Ours takes its place while a handler runs on a small stack of the program's. If that handler
 * aborts, the kernel needs room for a second signal frame, and only because we catch SIGABRT. */
#include <errno.h>

#include "runtime/lib/signals/signals.h"
#include "runtime/lib/stacks/signal_stack.h"

/* A handler is assumed to use this much of the program's stack before it raises a signal. */
#define HANDLER_BYTES 8192

#ifndef SS_AUTODISARM
#define SS_AUTODISARM INT32_MIN
#endif

REAL(sigaltstack);

static bool is_on(const stack_t *stack, uintptr_t sp) {
  return stack_holds((uintptr_t)stack->ss_sp, stack->ss_size, sp);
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

bool shstk_alternate_stack_is_nearly_full(const ucontext_t *context) {
  const stack_t *stack = &context->uc_stack;
  return shstk_self.signal_stack && !is_ours(stack) && is_on(stack, (uintptr_t)context) &&
         (uintptr_t)context - (uintptr_t)stack->ss_sp <
             shstk_process.signal_frame_bytes + HANDLER_BYTES;
}

/* The return from the handler puts the program's stack back, for the signal's frame names it. */
void shstk_alternate_stack_replace(void) {
  stack_t old = {0};
  if (!shstk_self.in_vfork && shstk_signal_stack_use(&old) && !is_ours(&old) &&
      !(old.ss_flags & SS_DISABLE)) {
    note_bounds(&old);
    shstk_self.replaced = old;
  }
}

void shstk_alternate_stack_restore(ucontext_t *context) {
  stack_t *replaced = &shstk_self.replaced;
  if (!replaced->ss_size)
    return;
  stack_t now = context ? context->uc_stack : shstk_alternate_stack_now();
  if (is_ours(&now) && context) {
    uintptr_t sp = arch_frame_of(context).sp;
    if (!is_on(replaced, sp) && !on_signal_stack(sp))
      context->uc_stack = *replaced;
  } else if (!is_ours(&now) || SYSCALL(SYS_sigaltstack, replaced, 0) == 0) {
    replaced->ss_size = 0;
  }
}

/* What the program would be told, had it not been given ours. */
static stack_t apparent_stack(void) {
  stack_t stack = shstk_self.replaced;
  if (!stack.ss_size)
    return (stack_t){.ss_flags = SS_DISABLE};
  uintptr_t sp = (uintptr_t)__builtin_frame_address(0);
  stack.ss_flags &= SS_AUTODISARM;
  stack.ss_flags |= is_on(&stack, sp) || on_signal_stack(sp) ? SS_ONSTACK : 0;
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
    stack_t now = shstk_alternate_stack_now();
    shstk_self.replaced.ss_size = 0;
    note_bounds(&now);
    if (now.ss_flags & SS_DISABLE)
      shstk_signal_stack_use(NULL);
  }
  return 0;
}

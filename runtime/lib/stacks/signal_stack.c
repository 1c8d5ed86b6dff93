#include "runtime/lib/stacks/signal_stack.h"

#include <sys/mman.h>

stack_t shstk_alternate_stack_now(void) {
  stack_t now = {0};
  SYSCALL(SYS_sigaltstack, 0, &now);
  return now;
}

bool shstk_signal_stack_use(stack_t *old) {
  stack_t ours = {.ss_sp = shstk_self.signal_stack, .ss_size = SIGNAL_STACK_BYTES};
  return ours.ss_sp && SYSCALL(SYS_sigaltstack, &ours, old) == 0;
}

/* There is a guard below it only, since each mapping lowers how many threads a process can have. */
static char *map_stack(void) {
  char *guard = shstk_map(GUARD_BYTES + SIGNAL_STACK_BYTES);
  if (!guard)
    return NULL;
  SYSCALL(SYS_mprotect, guard, GUARD_BYTES, PROT_NONE);
  return guard + GUARD_BYTES;
}

void shstk_signal_stack_install(void) {
  if (shstk_self.signal_stack || shstk_self.in_vfork)
    return;
  shstk_self.signal_stack = map_stack();
  if (shstk_alternate_stack_now().ss_flags & SS_DISABLE)
    shstk_signal_stack_use(NULL);
}

void shstk_signal_stack_unmap(char *stack) {
  if (stack)
    shstk_unmap(stack - GUARD_BYTES, GUARD_BYTES + SIGNAL_STACK_BYTES);
}

void shstk_signal_stack_remove(void) {
  char *ours = shstk_self.signal_stack;
  stack_t none = {.ss_flags = SS_DISABLE};
  if (!ours ||
      (shstk_alternate_stack_now().ss_sp == ours && SYSCALL(SYS_sigaltstack, &none, 0) < 0))
    return;
  shstk_self.signal_stack = NULL;
  shstk_signal_stack_unmap(ours);
}

void shstk_signal_stack_call(void (*function)(void *), void *argument) {
  if (shstk_self.signal_stack && !on_signal_stack((uintptr_t)__builtin_frame_address(0)))
    shstk_arch_call_on_stack(argument, function, shstk_self.signal_stack + SIGNAL_STACK_BYTES);
  else
    function(argument);
}

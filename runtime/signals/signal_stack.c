/* Each thread's signal stack, on which a crash can be handled when the ordinary stack is exhausted
 * or its pointer is wild. It is the alternate stack whenever the program has none. */
#include <sys/mman.h>

#include "runtime/signals/signals.h"

REAL(sigaltstack);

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

static void use_ours(void) {
  stack_t ours = {.ss_sp = shstk_self.signal_stack, .ss_size = SIGNAL_STACK_BYTES};
  if (ours.ss_sp && SYSCALL(SYS_sigaltstack, &ours, 0) == 0)
    note_bounds(&ours);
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
    use_ours();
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

WRAPPER(int, sigaltstack, (const stack_t *stack, stack_t *old)) {
  if (__real_sigaltstack(stack, old) < 0)
    return -1;
  if (old && old->ss_sp && old->ss_sp == shstk_self.signal_stack)
    *old = (stack_t){.ss_flags = SS_DISABLE};
  if (stack && !shstk_self.in_vfork) {
    stack_t now = kernel_stack();
    note_bounds(&now);
    if (now.ss_flags & SS_DISABLE)
      use_ours();
  }
  return 0;
}

/* Asking the kernel about the CET shadow stack, and finishing a return that it refused. */
#include <errno.h>

#include "runtime/lib/sys/system.h"

_Static_assert(offsetof(struct arch_frame, pc) == FRAME_PC &&
                   offsetof(struct arch_frame, sp) == FRAME_SP &&
                   offsetof(struct arch_frame, fp) == FRAME_RBP &&
                   offsetof(struct arch_frame, base) == FRAME_RBX,
               "offsets.h");

/* In catch_up.S. */
EXPORTED void _shstk_debug_recovered(void);

int shstk_arch_probe(void) {
  uint64_t features;
  long status = SYSCALL(SYS_arch_prctl, SHADOW_STACK_STATUS, &features);
  return status == -EINVAL ? -ENOSYS : (int)status;
}

int shstk_arch_turn_off(void) {
  return (int)SYSCALL(SYS_arch_prctl, SHADOW_STACK_DISABLE, FEATURE_SHSTK);
}

/* glibc locks it, or else reserves the right to turn it off. */
bool shstk_arch_is_unlocked(void) {
  return false;
}

/* There is no need, for glibc tells the kernel the size of each thread's stack. */
bool shstk_arch_move_shadow_stack(uintptr_t end, uintptr_t new_end) {
  (void)end, (void)new_end;
  return false;
}

/* A signal frame says nothing of the shadow stack. */
void shstk_arch_turn_off_in(ucontext_t *context) {
  (void)context;
}

/* The two words go where the slot was and just below it, which the signal's frame has spared. */
bool shstk_arch_finish_return(ucontext_t *context, uintptr_t pc, uintptr_t sp,
                              const uint64_t *shadow_sp) {
  uintptr_t words[] = {(uintptr_t)shadow_sp, pc};
  sp -= sizeof words;
  __builtin_memcpy((void *)sp, words, sizeof words);
  context->uc_mcontext.gregs[REG_RSP] = (greg_t)sp;
  context->uc_mcontext.gregs[REG_RIP] = (greg_t)_shstk_debug_recovered;
  return true;
}

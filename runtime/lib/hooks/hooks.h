/* What the hooks' fast paths leave over. They are the architecture's, and this is the rest.
 *
 * It runs with the program's vector and floating-point registers live. So build.mk compiles it, and
 * all that it calls, for general registers only, and it calls libc only through
 * shstk_arch_call_saving_vectors. It must not copy or clear a whole struct either. */
#ifndef RUNTIME_LIB_HOOKS_HOOKS_H
#define RUNTIME_LIB_HOOKS_HOOKS_H

#include "runtime/lib/stacks/soft.h"

/* Gives the current context a stack, if it can have one. */
void shstk_soft_attach(void);

/* Moves the current stack to a larger one, if there is memory. */
void shstk_soft_grow(struct soft_stack *old);

/* Moves it to one of SOFT_ROOMY_BYTES, if there is one and it is smaller. */
void shstk_soft_make_roomy(void);

/* The hooks' slow paths. `pc` is the hook's return address. Exit returns true if the hook must
 * raise SIGABRT. */
void shstk_soft_enter(uintptr_t slot, const uint8_t *pc);
bool shstk_soft_exit(uintptr_t slot, const uint8_t *pc);

struct wrong_return {
  struct shstk_mismatch mismatch;
  bool misplaced; /* no entry has this slot; `expected` is the newest one's address */
  bool harmless;  /* the verdict: nothing was overwritten */
  bool stops;     /* the program is to be stopped */
};

/* Where the function would go. `mismatch.found` is the slot's word as it is, with any signature. */
static inline uintptr_t address_found(const struct wrong_return *wrong) {
  return arch_strip((uintptr_t)wrong->mismatch.found);
}

/* Decides whether a wrong return stops the program, and if so prepares for that. */
bool shstk_soft_must_stop(struct wrong_return *wrong);

/* The wrapper of `syscall` comes here for seccomp and prctl. */
long shstk_sandbox_enter(long number, long a, long b, long c, long d, long e);

#endif

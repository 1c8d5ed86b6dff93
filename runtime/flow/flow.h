/* Control flow that is not a call or a return: jumps, contexts, threads and forks. */
#ifndef SHSTK_FLOW_FLOW_H
#define SHSTK_FLOW_FLOW_H

#include "runtime/stacks/thread.h"

#ifdef SHSTK_SHARED
#define ALSO_NAMED(name, wrapper)                                                                  \
  __asm__(".globl " #name "\n.type " #name ", @function\n.set " #name ", " #wrapper)
#else
#define ALSO_NAMED(name, wrapper) _Static_assert(true, "the linker's --wrap gives the name")
#endif

/* Declares the original of a wrapped function, which real.S must list. */
#define REAL(name) extern __typeof__(name) __real_##name __attribute__((visibility("hidden")))

/* WRAPPER(int, name, (parameters)) { ... } defines what takes the place of libc's `name`. */
#define WRAPPER(type, name, parameters)                                                            \
  ALSO_NAMED(name, __wrap_##name);                                                                 \
  EXPORTED type __wrap_##name parameters

void shstk_real_resolve(void);

/* Whether keeping the hardware shadow stack right falls to us, in this thread. */
static inline bool we_lead_hardware(void) {
  return read_ssp() && !shstk_process.glibc_leads;
}

/* Learns how glibc scrambles the addresses in a jmp_buf. Understood is false if that failed. */
void shstk_jumps_start(void);
bool shstk_jumps_understood(void);

/* Where a jump or a switch leads. */
struct destination {
  struct context *context;
  uintptr_t sp, pc;
  uintptr_t ssp; /* 0 if it is not known */
};

/* Notes that the program may have put back frames whose entries are gone, as a coroutine library
 * does that copies stacks. A return to another caller is then no proof of an overwrite. */
void shstk_context_reshuffled(void);

/* Makes the thread's state that of the destination, and drops abandoned software entries. Then
 * calls `land`, on the present ordinary stack but the destination's shadow stack, with `to->ssp`
 * made safe to pop to. `land` must end by popping to it and setting shstk_soft_current. */
_Noreturn void shstk_transfer(struct destination *to, void (*land)(void *), void *argument);

/* Changes to the shadow stack that was left at `parked`, unless that is 0, and stores the pointer
 * of the old one in `*left`. Then calls `land`. */
_Noreturn void shstk_switch_and_call(uintptr_t parked, uintptr_t *left, void (*land)(void *),
                                     void *argument);

/* These enclose the life of a child that borrows the thread's memory. The first returns the state
 * for the second, which runs in the parent, whose caller is at `sp`, and turns the system call's
 * result into libc's. */
int shstk_vfork_begin(void);
pid_t shstk_vfork_end(int result, int state, uintptr_t sp);

/* The context of the ordinary stack [low, high), emptied for a new tenant. It is the old one, if
 * this stack had one. Returns null if there is no memory. */
struct context *shstk_context_open(uintptr_t low, uintptr_t high);
void shstk_context_close(struct context *context);
void shstk_contexts_forked(void);

#endif

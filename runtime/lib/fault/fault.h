/* A return that the processor refused, with a control-protection fault: why, and what to do. */
#ifndef RUNTIME_LIB_FAULT_FAULT_H
#define RUNTIME_LIB_FAULT_FAULT_H

#include "runtime/lib/stacks/entries.h"
#include "runtime/lib/stacks/thread.h"
#include "runtime/lib/sys/message.h"

struct return_fault {
  enum shstk_cause cause; /* SHSTK_CAUSE_NONE if the signal is no refused return */
  uintptr_t pc;
  uintptr_t sp_after; /* the stack pointer that the return would have left */
  uintptr_t expected, found;
  bool found_is_code;
  bool lands_exception;   /* libgcc is using the return to enter a catch or a clean-up */
  struct entries callers; /* the entries that are older than `expected` */
  /* For a jump up the thread's own chain: the shadow stack pointer that is true at `found`. */
  const uint64_t *resume;
};

static inline bool may_be_return_fault(const siginfo_t *info) {
  return arch_may_be_return_fault(info) && arch_shadow_sp();
}

/* Fills in `fault` with the cause of the signal. It changes nothing else. */
void shstk_fault_diagnose(const siginfo_t *info, const ucontext_t *context,
                          struct return_fault *fault);

/* Changes `context` so that the program goes on, if it is a correct one and the settings allow.
 * Otherwise returns false. */
bool shstk_fault_recover(const siginfo_t *info, ucontext_t *context, struct return_fault *fault);

/* Switches this thread's shadow stack off, records why, and says so. Returns false if it is locked
 * on. */
bool shstk_hardware_switch_off(enum shstk_off_reason reason, uintptr_t pc);

/* Writes a line that says why this thread's shadow stack was switched off, and in which function.
 * `subject` names the thread that caused that. */
void shstk_write_switched_off(int descriptor, const char *subject, const char *ending);

/* If the signal is the overflow timer's, deals with it and returns true. */
bool shstk_overflow_watch_tick(const siginfo_t *info, const ucontext_t *context);

/* Notes where libc and the loader are. */
void shstk_loader_locate(void);

/* The loader reports a failure by a longjmp. If that jump is why the return at `pc` was refused,
 * this returns the entry that the return goes to, and otherwise null. */
const uint64_t *shstk_loader_jump(uintptr_t pc, uintptr_t found, struct entries entries);

#endif

/* A walk up this process's ordinary stack. It never faults, whatever the stack holds. */
#ifndef RUNTIME_LIB_UNWIND_WALK_H
#define RUNTIME_LIB_UNWIND_WALK_H

#include <ucontext.h>

#include "runtime/lib/unwind/sites.h"

struct walk {
  uintptr_t pc, sp;
  uintptr_t fp, base; /* as in struct arch_frame; 0 where unknown */
  bool exact;         /* `pc` is a program counter, and not a return address */
  uintptr_t link; /* the link register; 0 where unknown, as it is once the frame has made a call */
  uintptr_t slot; /* where the last step found `pc`; 0 if that was a register */

  /* Memory that is known to be readable. Any other page is probed first, by a system call, and then
   * becomes `probed_page`. */
  uintptr_t mapped_start, mapped_end, probed_page;
  bool never_probes;
};

enum step {
  STEP_RETURN,    /* to a return address, which lay in `slot` */
  STEP_SIGNAL,    /* from a signal trampoline to the code that the signal interrupted */
  STEP_OUTERMOST, /* there is no caller */
  STEP_NO_CFI,
  STEP_BROKEN, /* the CFI lead off the stack, or down it */
};

/* Starts at the code that a signal interrupted. */
static inline struct walk walk_from_context(const ucontext_t *context) {
  struct arch_frame frame = arch_frame_of(context);
  return (struct walk){frame.pc, frame.sp, frame.fp, frame.base, .exact = true, .link = frame.link};
}

/* Starts in the function that uses this. The walk is good until that returns. */
ALWAYS_INLINE struct walk walk_from_here(void) {
  struct arch_frame frame;
  shstk_arch_frame_here(&frame);
  return (struct walk){frame.pc, frame.sp, frame.fp, frame.base,
                       .probed_page = frame.sp & ~(PAGE_BYTES - 1)};
}

/* Moves to the caller, or leaves the walk where it is. */
enum step shstk_walk_step(struct walk *walk);

/* The same, given the site of its `pc`, which is null if that has no CFI. */
enum step shstk_walk_step_by(struct walk *walk, const struct site *site);

/* Reads a word of the stack, if it is there. */
bool shstk_walk_read(struct walk *walk, uintptr_t address, uintptr_t *word);

static inline bool step_moved(enum step step) {
  return step == STEP_RETURN || step == STEP_SIGNAL;
}

/* Moves to a frame that is known by other means. Its other registers are unknown. */
static inline void walk_move_to(struct walk *walk, uintptr_t pc, uintptr_t sp) {
  walk->pc = pc;
  walk->sp = sp;
  walk->fp = walk->base = walk->link = walk->slot = 0;
  walk->exact = false;
}

/* An address within the instruction that the frame is executing. */
static inline uintptr_t walk_instruction(const struct walk *walk) {
  return walk->pc - !walk->exact;
}

#endif

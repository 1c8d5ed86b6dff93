/* What instrumented modules have built in, beside the entries of registry.h. This is not installed.
 * Assembly may include it. A change here needs a new soname.
 *
 * A gate finds shstk_soft_top at the thread pointer plus shstk_soft_offset. That is a hidden
 * variable of each module's hooks. It is 0 for as long as the module cannot use thread-local
 * storage or call the runtime, and then nothing is recorded. */
#ifndef RUNTIME_ABI_HOOKS_H
#define RUNTIME_ABI_HOOKS_H

#define NOTE_HOOKS 2

/* A gate pushes no entry at an address that is a multiple of this, and calls its hook. So one test
 * finds a stack that is full, a page that has yet to be cleared, and a thread that has no stack. */
#define SOFT_PAGE_BYTES 4096

/* Offsets in the runtime's struct soft_stack. Between these two words lies the ordinary stack on
 * which no entry can be another call's. Both are 0 if there is no such stack. */
#define SOFT_HOME_LOW 88
#define SOFT_HOME_HIGH 96
#define SOFT_PARKED_TOP 104

/* A module's hooks lie in one aligned block that opens with "SHSTKHKS". */
#define HOOKS_ALIGNMENT 512
#define HOOKS_ENTRY 16 /* where in it the entry hook is */
#define HOOKS_MAGIC 0x534b484b54534853

/* Each call of a hook is followed by a no-op whose operand tells the hook where the slot is. On
 * x86-64 it is `nopl DISPLACEMENT(BASE)`, 8 bytes long, which addresses the slot. Its fourth byte
 * tells the base. */
#define SLOT_NOP_START 0x841f0f
#define SLOT_NOP_SP 0x24
#define SLOT_NOP_FP 0x25

/* On AArch64 it is `movk xzr, #NUMBER`. The number is how far the slot is above the stack pointer,
 * plus A64_SLOT_NOP_SVE if SVE registers may be live. After a call of the entry hook, a second one
 * tells how far the function's CFA is above the slot, at least. */
#define A64_SLOT_NOP 0xf280001f
#define A64_SLOT_NOP_MASK 0xffe0001f
#define A64_SLOT_NOP_NUMBER(word) ((word) >> 5 & 0xffff)
#define A64_SLOT_NOP_SVE 1

/* How much of a smashed frame the exit hook spares. It is less than a page, so no guard page is
 * passed. A fiber may not have that much, so none is spared where the mismatch may be harmless:
 * away from home, with a word in the slot that could be an address. */
#define SPARED_FRAME_BYTES 3584

#ifndef __ASSEMBLER__

#include "runtime/abi/registry.h"

#pragma GCC visibility push(default)

/* The software stack that the thread is on: its context's, shstk_soft_idle, or null. */
extern __thread struct soft_stack *shstk_soft_stack;

/* Just past that stack's newest entry. With no stack, it follows an entry that matches nothing. */
extern __thread struct shstk_soft_entry *shstk_soft_top;

/* Drops the entries that an exception abandons, as it lands in the frame at `sp`. */
void shstk_soft_catch(uintptr_t sp);

#pragma GCC visibility pop

#endif

#endif

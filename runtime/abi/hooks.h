/* What instrumented modules have built in, beside the layout in registry.h. This is not installed.
 * Assembly may include it.
 *
 * A gate finds shstk_soft_current at the thread pointer plus shstk_soft_offset. That is a hidden
 * variable of each module's hooks. It is 0 for as long as the module cannot use thread-local
 * storage or call the runtime, and then nothing is recorded. */
#ifndef RUNTIME_ABI_HOOKS_H
#define RUNTIME_ABI_HOOKS_H

#define NOTE_HOOKS 2
#define NOTE_INLINE 3 /* it is empty, and marks a module that has inline code */

/* Offsets in struct shstk_soft_stack. */
#define SOFT_TOP 32
#define SOFT_LIMIT 40
#define SOFT_SLOT_OFFSET 48
/* Between these lies the ordinary stack on which no entry can be another call's. Both are 0 if
 * there is no such stack. */
#define SOFT_HOME_LOW 152
#define SOFT_HOME_HIGH 160

/* A module's hooks lie in one aligned block that opens with "SHSTKHKS". */
#define HOOKS_ALIGNMENT 512
#define HOOKS_ENTRY 16 /* where in it the entry hook is */
#define HOOKS_MARK 0x534b484b54534853

/* Inline code follows each call to its hooks with a marker. On x86-64 that is
 * `nopl DISPLACEMENT(BASE)`, 8 bytes long, which addresses the function's mark. Its fourth byte
 * tells the base. */
#define MARKER_START 0x841f0f
#define MARKER_SP 0x24
#define MARKER_FP 0x25

/* On AArch64 it is `movk xzr, #NUMBER`. The number is how far the slot is above the stack pointer,
 * plus A64_MARKER_SVE if SVE registers may be live. After a call of the entry hook, a second one
 * tells how far the function's CFA is above the slot, at least. */
#define A64_MARKER 0xf280001f
#define A64_MARKER_MASK 0xffe0001f
#define A64_MARKER_NUMBER(word) ((word) >> 5 & 0xffff)
#define A64_MARKER_SVE 1

/* How much of a smashed frame the exit hook spares. It is less than a page, so no guard page is
 * passed. A fiber may not have that much, so none is spared where the mismatch may be harmless:
 * away from home, with a word in the slot that could be an address. */
#define SPARED_FRAME_BYTES 3584

#ifndef __ASSEMBLER__

#include "runtime/abi/registry.h"

#pragma GCC visibility push(default)

/* The software stack that the hooks use: the current context's, shstk_soft_idle, or null. */
extern __thread struct shstk_soft_stack *shstk_soft_current;

/* Drops the entries of that stack that an exception abandons, as it lands in the frame at `sp`. */
void shstk_soft_land(uintptr_t sp);

#pragma GCC visibility pop

#endif

#endif

/* What a gate calls where it cannot do the work. A no-op after each call tells where the
 * function's slot is. The slow paths take that in x17: see entry/slow_paths.S.
 *
 * Hooks are linked into each module, hidden. They change only x16, x17 and x30, and leave the flags
 * alone.
 *
 * The file that includes this defines the macro LEARN_OFFSET. That sets shstk_soft_offset, or else
 * branches to its argument. */
#include <sys/syscall.h>

#include "runtime/lib/arch/aarch64/asm.inc"
#include "runtime/lib/arch/hook_block.inc"

#define SIGNAL_ABORT 6

.macro LOAD_OFFSET to
	adrp \to, shstk_soft_offset
	ldr \to, [\to, #:lo12:shstk_soft_offset]
.endm

/* Stores x17, and changes x16. */
.macro STORE_OFFSET unless_zero
	cbz x17, \unless_zero
	adrp x16, shstk_soft_offset
	str x17, [x16, #:lo12:shstk_soft_offset]
.endm

/* The no-op's flag stays in the low bits, for the slow path. */
.macro LOAD_SLOT
	ldr w17, [x30]
	ubfx x17, x17, #5, #16
	add x17, sp, x17
.endm

/* Calls go through the GOT, for the PLT would lose x17. */
.macro LOAD_SLOW_PATH name
	adrp x16, :got:\name
	ldr x16, [x16, #:got_lo12:\name]
.endm

/* Raises SIGABRT from here, so that the core shows no frame of ours but the hook's. The unwind rules
 * lead to the function's own values of the registers that this takes. */
.macro ABORT
	stp x0, x1, [sp, #-32]!
	.cfi_adjust_cfa_offset 32
	.cfi_rel_offset x0, 0
	.cfi_rel_offset x1, 8
	str x8, [sp, #16]
	.cfi_rel_offset x8, 16
	mov x8, #SYS_gettid
	svc #0
	mov x1, #SIGNAL_ABORT
	mov x8, #SYS_tkill
	svc #0
	ldr x8, [sp, #16]
	.cfi_restore x8
	ldp x0, x1, [sp], #32
	.cfi_adjust_cfa_offset -32
	.cfi_restore x0
	.cfi_restore x1
.endm

/* Opens a frame that lies `spared` bytes down the stack, and keeps x17 in it. */
.macro OPEN_HOOK_FRAME spared=0
.if \spared
	sub sp, sp, #\spared
	.cfi_adjust_cfa_offset \spared
.endif
	stp x17, x30, [sp, #-16]!
	.cfi_adjust_cfa_offset 16
	.cfi_rel_offset x30, 8
.endm

.macro CLOSE_HOOK_FRAME spared=0
	ldp x17, x30, [sp], #16
	.cfi_adjust_cfa_offset -16
	.cfi_restore x30
.if \spared
	add sp, sp, #\spared
	.cfi_adjust_cfa_offset -\spared
.endif
.endm

/* Where the return address is wrong, the buffer that overflowed may lie in the dead frame of a
 * callee. So unless the mismatch may be harmless, the hook first steps past that evidence. */
.macro SLOW_EXIT spared=0
	OPEN_HOOK_FRAME \spared
.Lagain\@:
	LOAD_SLOW_PATH shstk_soft_pop
	blr x16
	cbz x16, .Lgo_on\@
	ABORT
	ldr x17, [sp]
	b .Lagain\@
.Lgo_on\@:
	CLOSE_HOOK_FRAME \spared
	ret
.endm

	OPEN_BLOCK

HOOK shstk_hook_enter, HOOKS_ENTRY
.Lenter:
	BTI_C	/* a linker's veneer comes by a register */
	LOAD_OFFSET x16
	cbnz x16, 1f
	LEARN_OFFSET 2f
1:	LOAD_SLOT
	OPEN_HOOK_FRAME
	LOAD_SLOW_PATH shstk_soft_push
	blr x16
	CLOSE_HOOK_FRAME
2:	ret
END shstk_hook_enter

HOOK shstk_hook_exit, 16
.Lexit:
	BTI_C
	LOAD_OFFSET x17
	cbz x17, 2f
	mrs x16, tpidr_el0
	ldr x16, [x16, x17]
	ldur x16, [x16, #-8]
	LOAD_SLOT
	/* If the newest entry is this slot's, the gate has found a wrong address there. */
	add x16, x16, #1
	eor x16, x16, x17
	and x16, x16, #0x3ffffffffffffffe	/* as in SHSTK_SOFT_SLOT */
	cbnz x16, 3f
	and x17, x17, #~A64_SLOT_NOP_SVE
	ldr x17, [x17]
	cbz x17, 1f
	lsr x17, x17, #56
	cbnz x17, 1f
	LOAD_TLS_OFFSET shstk_soft_stack, x17
	mrs x16, tpidr_el0
	ldr x16, [x16, x17]
	cbz x16, 3f
	ldp x16, x17, [x16, #SOFT_HOME_LOW]
	sub x16, sp, x16
	sub x17, sp, x17
	bic x16, x17, x16	/* This is negative only if the stack pointer lies between them. */
	tbnz x16, #63, 1f
3:	LOAD_SLOT
	SLOW_EXIT
1:	LOAD_SLOT
	SLOW_EXIT SPARED_FRAME_BYTES
2:	ret
END shstk_hook_exit

	CLOSE_BLOCK
	DEFINE_OFFSET

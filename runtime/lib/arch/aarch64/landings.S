/* Where a longjmp and a setcontext end. */
#include "runtime/lib/arch/aarch64/asm.inc"

/* Makes the software stack that `pointer` points to the current one. Changes it, x14 and x15. */
.macro SET_SOFT_STACK pointer
	ldr \pointer, [\pointer]
	LOAD_TLS_OFFSET shstk_soft_stack, x14
	mrs x15, tpidr_el0
	str \pointer, [x15, x14]
	cbz \pointer, .Lset\@
	ldr \pointer, [\pointer, #SOFT_PARKED_TOP]
	LOAD_TLS_OFFSET shstk_soft_top, x14
	str \pointer, [x15, x14]
.Lset\@:
.endm

/* Pops the shadow stack until its pointer is `target`, if it is below that. Changes x15. */
.macro POP_SHADOW_TO target
	mrs x15, GCSPR_EL0
	b .Ltest\@
.Lpop\@:
	GCSPOPM
	add x15, x15, #8
.Ltest\@:
	cmp x15, \target
	b.lo .Lpop\@
.endm

/* glibc's longjmp arrives here with every register restored but x19, which points to the jmp_buf. */
OUTERMOST shstk_jump_landing
	IF_GCS_IS_OFF 1f
	ldr x9, [x19, #JUMP_GCSPR]
	ubfx x9, x9, #0, #JUMP_ADDRESS_BITS
	POP_SHADOW_TO x9
1:	ldr x9, [x19, #JUMP_CONTEXT]
	ubfx x9, x9, #0, #JUMP_ADDRESS_BITS
	SET_SOFT_STACK x9
	ldr x30, [x19, #JUMP_PC]
	adrp x9, shstk_jump_guard
	ldr x9, [x9, #:lo12:shstk_jump_guard]
	eor x30, x30, x9
	ldr x19, [x19, #JUMP_X19]
	br x30
END shstk_jump_landing

/* shstk_arch_load_context(registers, soft, shadow_sp): see arch.h.
 *
 * With BTI a branch needs a landing pad, and a call of swapcontext may have none after it. So this
 * ends in a return wherever it can: with no shadow stack, or where that call's entry is still there. */
FUNCTION shstk_arch_load_context
	.cfi_undefined x30
	add x9, x0, #UC_RECORDS
	ldr w10, [x9]
	mov w11, #VECTORS_MAGIC & 0xffff
	movk w11, #VECTORS_MAGIC >> 16, lsl #16
	cmp w10, w11
	b.ne 1f
	ldp q8, q9, [x9, #VECTORS_Q(8)]
	ldp q10, q11, [x9, #VECTORS_Q(10)]
	ldp q12, q13, [x9, #VECTORS_Q(12)]
	ldp q14, q15, [x9, #VECTORS_Q(14)]
	ldp w10, w11, [x9, #VECTORS_FPSR]
	msr fpsr, x10
	msr fpcr, x11

1:	ldr x17, [x0, #UC_PC]
	mov w12, #1		/* whether to return */
	READ_GCSPR x10
	cbz x10, 2f
	mov w12, #0
	cmp x10, x2
	b.hs 2f
	ldr x11, [x2, #-8]
	cmp x11, x17
	cset w12, eq
	sub x2, x2, x12, lsl #3
	POP_SHADOW_TO x2

2:	mov x9, x1
	ldp x18, x19, [x0, #UC_X(18)]
	ldp x20, x21, [x0, #UC_X(20)]
	ldp x22, x23, [x0, #UC_X(22)]
	ldp x24, x25, [x0, #UC_X(24)]
	ldp x26, x27, [x0, #UC_X(26)]
	ldp x28, x29, [x0, #UC_X(28)]
	ldp x30, x10, [x0, #UC_X(30)]
	ldp x6, x7, [x0, #UC_X(6)]
	ldp x4, x5, [x0, #UC_X(4)]
	ldp x2, x3, [x0, #UC_X(2)]
	ldp x0, x1, [x0, #UC_X(0)]
	mov sp, x10
	SET_SOFT_STACK x9
	cbz w12, 3f
	ret x17
3:	br x17
END shstk_arch_load_context

/* The ucontext functions. An older glibc's know nothing of the shadow stack, and a newer one's never
 * free a context's. So they are used only where glibc enabled it. See flow/context.c. */
#include "runtime/lib/arch/aarch64/asm.inc"

.macro UNLESS_ENABLED_BY_GLIBC name
	adrp x9, shstk_process + PROCESS_ENABLED_BY_GLIBC
	ldrb w9, [x9, #:lo12:shstk_process + PROCESS_ENABLED_BY_GLIBC]
	cbz w9, .Lours\@
	b __real_\name
.Lours\@:
.endm

FLOW_WRAPPER getcontext
	UNLESS_ENABLED_BY_GLIBC getcontext
	mov x1, #0
	b save_and_swap
END __wrap_getcontext

FLOW_WRAPPER swapcontext
	UNLESS_ENABLED_BY_GLIBC swapcontext
	b save_and_swap
END __wrap_swapcontext

FLOW_WRAPPER setcontext
	UNLESS_ENABLED_BY_GLIBC setcontext
	mov x1, x0
	mov x0, #0
	b shstk_context_swap
END __wrap_setcontext

FLOW_WRAPPER makecontext
	UNLESS_ENABLED_BY_GLIBC makecontext
	b shstk_make_context
END __wrap_makecontext

/* Saves the caller's registers in the ucontext_t at x0, as glibc would, and resumes that at x1. */
	.type save_and_swap, %function
save_and_swap:
	.cfi_startproc
	str xzr, [x0, #UC_X(0)]		/* the result, when it is resumed */
	stp x18, x19, [x0, #UC_X(18)]
	stp x20, x21, [x0, #UC_X(20)]
	stp x22, x23, [x0, #UC_X(22)]
	stp x24, x25, [x0, #UC_X(24)]
	stp x26, x27, [x0, #UC_X(26)]
	stp x28, x29, [x0, #UC_X(28)]
	mov x9, sp
	stp x30, x9, [x0, #UC_X(30)]
	stp x30, xzr, [x0, #UC_PC]

	add x9, x0, #UC_RECORDS
	mov w10, #VECTORS_MAGIC & 0xffff
	movk w10, #VECTORS_MAGIC >> 16, lsl #16
	mov w11, #VECTORS_BYTES
	stp w10, w11, [x9]
	mrs x10, fpsr
	mrs x11, fpcr
	stp w10, w11, [x9, #VECTORS_FPSR]
	stp q8, q9, [x9, #VECTORS_Q(8)]
	stp q10, q11, [x9, #VECTORS_Q(10)]
	stp q12, q13, [x9, #VECTORS_Q(12)]
	stp q14, q15, [x9, #VECTORS_Q(14)]
	str xzr, [x9, #VECTORS_BYTES]	/* no record follows */

	READ_CALLER_GCSPR x2
	b shstk_context_swap
END save_and_swap

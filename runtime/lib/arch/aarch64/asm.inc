/* What the assembly files share. */
#include "runtime/abi/hooks.h"
#include "runtime/lib/arch/aarch64/offsets.h"

/* Says that the code is fit for BTI, for signed return addresses and for GCS. */
	.section .note.gnu.property, "a", %note
	.p2align 3
	.long 4, 16, 5			/* NT_GNU_PROPERTY_TYPE_0 */
	.asciz "GNU"
	.long 0xc0000000, 4, 7, 0	/* GNU_PROPERTY_AARCH64_FEATURE_1_AND */

	.section .note.GNU-stack, "", %progbits
	.text

/* Older assemblers lack these names. A CPU takes a hint that it does not know for a NOP. */
#define BTI_C hint #34
#define BTI_J hint #36
#define CHKFEAT_X16 hint #40
#define GCSB_DSYNC hint #19
#define GCSPR_EL0 s3_3_c2_c5_1
#define GCSPUSHM(from) sys #3, c7, c7, #0, from
#define GCSPOPM sysl xzr, #3, c7, c7, #1
#define GCSSS1(cap) sys #3, c7, c7, #2, cap
#define GCSSS2(cap) sysl cap, #3, c7, c7, #3
#define GCSSTR_X1_AT_X0 .inst 0xd91f0c01

.macro BEGIN name, binding=globl
	.\binding \name
	.type \name, %function
	.p2align 4
\name:
	.cfi_startproc
.endm

/* Opens a function that other modules can call. */
.macro EXPORTED name, binding=globl
	BEGIN \name, \binding
	BTI_C
.endm

.macro FUNCTION name
	.hidden \name
	EXPORTED \name
.endm

/* Opens a function that is jumped to, and has no caller even at its first instruction. */
.macro OUTERMOST name
	.hidden \name
	BEGIN \name
	.cfi_undefined x30
	BTI_J
.endm

.macro END name
	.cfi_endproc
	.size \name, . - \name
.endm

#include "runtime/lib/arch/wrapper.inc"

/* Makes a frame of `size` bytes. The first 16 hold x29 and x30. */
.macro OPEN_FRAME size
	stp x29, x30, [sp, #-\size]!
	.cfi_adjust_cfa_offset \size
	.cfi_rel_offset x29, 0
	.cfi_rel_offset x30, 8
	mov x29, sp
.endm

.macro CLOSE_FRAME size
	ldp x29, x30, [sp], #\size
	.cfi_adjust_cfa_offset -\size
	.cfi_restore x29
	.cfi_restore x30
.endm

/* The address of a symbol of this module. */
.macro ADDRESS_OF symbol, to
	adrp \to, \symbol
	add \to, \to, :lo12:\symbol
.endm

/* Loads the offset of shstk_soft_top or shstk_soft_stack from the thread pointer. */
.macro LOAD_TLS_OFFSET name, to
#if LIBC_HAS_STATIC_TLS
	adrp \to, :gottprel:\name
	ldr \to, [\to, #:gottprel_lo12:\name]
#else
	adrp \to, :got:\name\()_offset
	ldr \to, [\to, #:got_lo12:\name\()_offset]
	ldr \to, [\to]
#endif
.endm

/* Branches unless the thread has a shadow stack. Without GCS in the CPU, the instructions that use
 * one raise SIGILL. Changes x16. */
.macro IF_GCS_IS_OFF label
	mov x16, #1
	CHKFEAT_X16
	cbnz x16, \label
.endm

/* Reads the shadow stack pointer plus `offset`, or 0 if there is none. Loads see the entries only
 * after the barrier. Changes x16. */
.macro READ_GCSPR to, offset=0
	mov \to, #0
	IF_GCS_IS_OFF .Lread\@
	GCSB_DSYNC
	mrs \to, GCSPR_EL0
.if \offset
	add \to, \to, #\offset
.endif
.Lread\@:
.endm

/* At a function's entry, reads the pointer that its caller will have when it returns, or 0. */
.macro READ_CALLER_GCSPR to
	READ_GCSPR \to, 8
.endm

/* Opens an ELF note of ours. The descriptor follows. */
.macro NOTE type, size
	.section .note.shstk, "a", %note
	.p2align 2
	.long 6, \size, \type
	.asciz "shstk"
	.p2align 2
.endm

/* From a hook into C, and back with every register as it was but x16, x17 and x30. */
#include "runtime/lib/arch/aarch64/asm.inc"

	.arch_extension sve

#define FRAME_BYTES 176
#define SAVED_MODE 160 /* and then FPSR */
#define HOOK_RETURN_ADDRESS (FRAME_BYTES + 8)

/* Older assemblers lack these names. */
#define SVCR s3_3_c4_c2_2
#define SVCR_STREAMING_BIT 0
#define SMSTART_SM .inst 0xd503437f
#define SMSTOP_SM .inst 0xd503427f

#define HAS_SVE 0xf00000000 /* in ID_AA64PFR0_EL1 */
#define HAS_SME 0xf000000   /* in ID_AA64PFR1_EL1 */

.macro GENERAL_REGISTERS operation
	\operation x0, x1, [sp, #16]
	\operation x2, x3, [sp, #32]
	\operation x4, x5, [sp, #48]
	\operation x6, x7, [sp, #64]
	\operation x8, x9, [sp, #80]
	\operation x10, x11, [sp, #96]
	\operation x12, x13, [sp, #112]
	\operation x14, x15, [sp, #128]
.endm

/* They take 34 vectors' room. */
.macro SVE_REGISTERS operation
.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	\operation p\n, [sp, #\n, mul vl]
	\operation z\n, [sp, #2 + \n, mul vl]
.endr
.irp n, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
	\operation z\n, [sp, #2 + \n, mul vl]
.endr
.endm

/* Loads x0 with HAS_SVE and HAS_SME, where the CPU has them. Linux answers for the CPU, by a trap, so
 * it is asked once. Changes x1 and x2. */
.macro LOAD_FEATURES
	adrp x1, cpu_features
	ldr x0, [x1, #:lo12:cpu_features]
	cbnz x0, .Lknown\@
	mrs x0, id_aa64pfr0_el1
	and x0, x0, #HAS_SVE
	mrs x2, id_aa64pfr1_el1
	and x2, x2, #HAS_SME
	orr x0, x0, x2
	orr x0, x0, #1
	str x0, [x1, #:lo12:cpu_features]
.Lknown\@:
.endm

/* Calls function(slot, pc) for a hook, whose own return address is at [sp, #8]. x17 has the slot,
 * plus A64_SLOT_NOP_SVE if the SVE registers must be kept: any system call would cut them short.
 * Sets x16 if the function returns true.
 *
 * A system call also ends SME's streaming mode, and libc may not run in it. So the mode is left for
 * the length of the call, which clears the vector registers and sets FPSR. ZA is not affected. */
.macro SLOW_PATH name, function
EXPORTED \name
	OPEN_FRAME FRAME_BYTES
	.cfi_def_cfa_register x29
	GENERAL_REGISTERS stp
	mrs x0, nzcv
	stp x0, x18, [sp, #144]
	LOAD_FEATURES
	ands x3, x0, #HAS_SME
	b.eq 1f
	mrs x3, SVCR
1:	mrs x4, fpsr
	stp x3, x4, [sp, #SAVED_MODE]
	tbnz x3, #SVCR_STREAMING_BIT, 2f
	tst x17, #A64_SLOT_NOP_SVE
	b.eq 3f
	tst x0, #HAS_SVE
	b.eq 3f
2:	addvl sp, sp, #-32
	addvl sp, sp, #-2
	SVE_REGISTERS str
	tbz x3, #SVCR_STREAMING_BIT, 3f
	SMSTOP_SM

3:	and x0, x17, #~A64_SLOT_NOP_SVE
	ldr x1, [x29, #HOOK_RETURN_ADDRESS]
	bl \function
	and x16, x0, #1

	cmp sp, x29
	b.eq 5f
	ldp x3, x4, [x29, #SAVED_MODE]
	tbz x3, #SVCR_STREAMING_BIT, 4f
	SMSTART_SM
	msr fpsr, x4
4:	SVE_REGISTERS ldr
	mov sp, x29
5:	.cfi_def_cfa_register sp
	ldp x0, x18, [sp, #144]
	msr nzcv, x0
	GENERAL_REGISTERS ldp
	CLOSE_FRAME FRAME_BYTES
	ret
END \name
.endm

SLOW_PATH shstk_soft_push, shstk_soft_enter
SLOW_PATH shstk_soft_pop, shstk_soft_exit

	.bss
	.p2align 3
cpu_features:
	.zero 8

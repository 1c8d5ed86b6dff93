/* In a static program, inline code reads shstk_soft_current in ifunc resolvers too. Until libc sets
 * the thread pointer, one stands in by which that is null. This runs before a static PIE has
 * relocated itself. */
#include "runtime/arch/aarch64/asm.inc"

FUNCTION __wrap___libc_start_main
	adrp x17, :gottprel:shstk_soft_current
	ldr x17, [x17, #:gottprel_lo12:shstk_soft_current]
	ADDRESS_OF no_stack, x16
	sub x16, x16, x17
	msr tpidr_el0, x16
	b __real___libc_start_main
END __wrap___libc_start_main

	.bss
	.p2align 3
no_stack:
	.zero 8

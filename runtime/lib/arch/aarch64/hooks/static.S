/* The hooks of a static program. Its ifunc resolvers run before there is thread-local storage, so
 * nothing is recorded until its constructors start. */
.macro LEARN_OFFSET too_early
	b \too_early
.endm

#include "runtime/lib/arch/aarch64/hooks/hooks.inc"

	.text
FUNCTION shstk_start_recording
	adrp x17, :gottprel:shstk_soft_top
	ldr x17, [x17, #:gottprel_lo12:shstk_soft_top]
	STORE_OFFSET 1f
1:	ret
END shstk_start_recording
	RUN_AS_FIRST_CONSTRUCTOR shstk_start_recording

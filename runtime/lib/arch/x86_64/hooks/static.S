/* The hooks of a static program. Its ifunc resolvers run before there is thread-local storage, so
 * nothing is recorded until its constructors start. */
.macro LEARN_OFFSET too_early
	jmp \too_early
.endm

#include "runtime/lib/arch/x86_64/hooks/hooks.inc"

	.text
FUNCTION shstk_start_recording
	mov shstk_soft_top@gottpoff(%rip), %rax
	mov %rax, shstk_soft_offset(%rip)
	ret
END shstk_start_recording
	RUN_AS_FIRST_CONSTRUCTOR shstk_start_recording

#include "runtime/lib/arch/x86_64/asm.inc"

/* shstk_arch_switch_and_call(shadow_sp, left, land, argument): see arch.h. A shadow stack that was
 * left has a restore token just below its pointer. */
FUNCTION shstk_arch_switch_and_call
	test %rdi, %rdi
	jz 1f
	rdsspq %rax
	rstorssp -8(%rdi)
	saveprevssp
	mov %rax, (%rsi)
1:	mov %rcx, %rdi
	jmp *%rdx
END shstk_arch_switch_and_call

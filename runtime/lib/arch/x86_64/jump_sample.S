#include "runtime/lib/arch/x86_64/asm.inc"

/* struct place shstk_jump_sample(jmp_buf buffer)
 * Has glibc fill a buffer, and returns the stack pointer and address that it must hold. */
FUNCTION shstk_jump_sample
	PUSH_CFI %rdi
	call __real__setjmp
1:	mov %rsp, %rax
	lea 1b(%rip), %rdx
	POP_CFI %rdi
	ret
END shstk_jump_sample

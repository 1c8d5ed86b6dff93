#include "runtime/lib/arch/aarch64/asm.inc"

/* struct place shstk_jump_sample(jmp_buf buffer)
 * Has glibc fill a buffer, and returns the stack pointer and address that it must hold. */
FUNCTION shstk_jump_sample
	OPEN_FRAME 16
	bl __real__setjmp
1:	mov x0, sp
	adr x1, 1b
	CLOSE_FRAME 16
	ret
END shstk_jump_sample

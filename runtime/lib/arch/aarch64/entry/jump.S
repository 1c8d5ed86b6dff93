/* The wrappers of setjmp and longjmp. They reach libc's by a jump, so that it sees the program's
 * own frame. See flow/jump.c. */
#include "runtime/lib/arch/aarch64/asm.inc"

/* Calls a function, keeping the wrapper's two arguments. */
.macro CALL_KEEPING_ARGUMENTS function, second
	OPEN_FRAME 32
	stp x0, x1, [sp, #16]
.ifnb \second
	mov x1, \second
.endif
	bl \function
	ldp x0, x1, [sp, #16]
	CLOSE_FRAME 32
.endm

.irp name, LIBC_SETJMPS
FLOW_WRAPPER \name
	mov x9, sp
	READ_CALLER_GCSPR x2
	CALL_KEEPING_ARGUMENTS shstk_jump_save, x9
	b __real_\name
END __wrap_\name
.endr

.irp name, LIBC_LONGJMPS
FLOW_WRAPPER \name
	adrp x2, :got:__real_\name
	ldr x2, [x2, #:got_lo12:__real_\name]
	READ_CALLER_GCSPR x3
	CALL_KEEPING_ARGUMENTS shstk_jump_prepare
	b __real_\name
END __wrap_\name
.endr

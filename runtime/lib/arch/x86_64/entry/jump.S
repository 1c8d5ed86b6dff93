/* The wrappers of setjmp and longjmp. They reach libc's by a jump, so that it sees the program's
 * own frame. See flow/jump.c. */
#include "runtime/lib/arch/x86_64/asm.inc"

/* Calls a function, keeping the wrapper's two arguments. */
.macro CALL_KEEPING_ARGUMENTS function, second
	PUSH_CFI %rdi
	PUSH_CFI %rsi
	PUSH_CFI %rsi
.ifnb \second
	mov \second, %rsi
.endif
	call \function
	POP_CFI %rsi
	POP_CFI %rsi
	POP_CFI %rdi
.endm

.irp name, LIBC_SETJMPS
FLOW_WRAPPER \name
	lea 8(%rsp), %rax
	READ_CALLER_SSP %rdx
	CALL_KEEPING_ARGUMENTS shstk_jump_save, %rax
	jmp __real_\name
END __wrap_\name
.endr

.irp name, LIBC_LONGJMPS
FLOW_WRAPPER \name
	mov __real_\name@GOTPCREL(%rip), %rdx
	READ_CALLER_SSP %rcx
	CALL_KEEPING_ARGUMENTS shstk_jump_prepare
	jmp __real_\name
END __wrap_\name
.endr

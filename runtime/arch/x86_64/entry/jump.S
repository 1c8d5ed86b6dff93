/* The wrappers of setjmp and longjmp. They reach glibc's by a jump, so that it sees the program's
 * own frame. See jump.c. */
#include "runtime/arch/x86_64/asm.inc"

/* Calls a function, keeping the wrapper's two arguments. */
.macro CALL_KEEPING_ARGUMENTS function, second
	STASH %rdi
	STASH %rsi
	STASH %rsi
.ifnb \second
	mov \second, %rsi
.endif
	call \function
	UNSTASH %rsi
	UNSTASH %rsi
	UNSTASH %rdi
.endm

.irp name, setjmp, _setjmp, __sigsetjmp
WRAPPER \name
	lea 8(%rsp), %rax
	READ_CALLER_SSP %rdx
	CALL_KEEPING_ARGUMENTS shstk_jump_mark, %rax
	jmp __real_\name
END __wrap_\name
.endr

.irp name, longjmp, _longjmp, siglongjmp, __longjmp_chk
WRAPPER \name
	mov __real_\name@GOTPCREL(%rip), %rdx
	READ_CALLER_SSP %rcx
	CALL_KEEPING_ARGUMENTS shstk_jump_prepare
	jmp __real_\name
END __wrap_\name
.endr

.macro LOAD_ADDRESS word, to
	mov \word, \to
	shl $64 - JUMP_ADDRESS_BITS, \to
	shr $64 - JUMP_ADDRESS_BITS, \to
.endm

/* glibc's longjmp arrives here with every register restored but %rbx, which points to the jmp_buf. */
FUNCTION shstk_jump_landing
	.cfi_undefined %rip
	LOAD_ADDRESS JUMP_SSP(%rbx), %rcx
	POP_SHADOW_TO %rcx, %rdx
	LOAD_ADDRESS JUMP_CONTEXT(%rbx), %rcx
	mov CONTEXT_SOFT(%rcx), %rcx
	mov shstk_soft_current@gottpoff(%rip), %rdx
	mov %rcx, %fs:(%rdx)
	mov JUMP_RIP(%rbx), %rdx
	ror $JUMP_ROTATION, %rdx
	xor shstk_jump_guard(%rip), %rdx
	mov JUMP_RBX(%rbx), %rbx
	jmp *%rdx
END shstk_jump_landing

/* struct place shstk_jump_sample(jmp_buf buffer)
 * Has glibc fill a buffer, and returns the stack pointer and address that it must hold. */
FUNCTION shstk_jump_sample
	STASH %rdi
	call __real__setjmp
1:	mov %rsp, %rax
	lea 1b(%rip), %rdx
	UNSTASH %rdi
	ret
END shstk_jump_sample

/* Where a longjmp and a setcontext end. */
#include "runtime/lib/arch/x86_64/asm.inc"

.macro LOAD_ADDRESS word, to
	mov \word, \to
	shl $64 - JUMP_ADDRESS_BITS, \to
	shr $64 - JUMP_ADDRESS_BITS, \to
.endm

/* Puts the thread, which is on the idle software stack, on `stack`, which may be null. Changes that
 * and `scratch`. */
.macro ENTER_SOFT_STACK stack, scratch
	LOAD_TLS_OFFSET shstk_soft_stack, \scratch
	mov \stack, %fs:(\scratch)
	test \stack, \stack
	jz .Lentered\@
	mov SOFT_PARKED_TOP(\stack), \stack
	LOAD_TLS_OFFSET shstk_soft_top, \scratch
	mov \stack, %fs:(\scratch)
.Lentered\@:
.endm

/* glibc's longjmp arrives here with every register restored but %rbx, which points to the jmp_buf. */
OUTERMOST shstk_jump_landing
	LOAD_ADDRESS JUMP_SSP(%rbx), %rcx
	POP_SHADOW_TO %rcx, %rdx
	LOAD_ADDRESS JUMP_CONTEXT(%rbx), %rcx
	mov (%rcx), %rcx
	ENTER_SOFT_STACK %rcx, %rdx
	mov JUMP_RIP(%rbx), %rdx
	ror $JUMP_ROTATION, %rdx
	xor shstk_jump_guard(%rip), %rdx
	mov JUMP_RBX(%rbx), %rbx
	jmp *%rdx
END shstk_jump_landing

/* shstk_arch_load_context(registers, soft, shadow_sp): see arch.h. */
FUNCTION shstk_arch_load_context
	mov %rdi, %r11
	mov UC_FPREGS(%r11), %rax
	fldenv (%rax)
	ldmxcsr UC_MXCSR(%r11)
	POP_SHADOW_TO %rdx, %rax
	.cfi_undefined %rip
	mov (%rsi), %r10
	mov UC_RBX(%r11), %rbx
	mov UC_RBP(%r11), %rbp
	mov UC_R12(%r11), %r12
	mov UC_R13(%r11), %r13
	mov UC_R14(%r11), %r14
	mov UC_R15(%r11), %r15
	mov UC_RDI(%r11), %rdi
	mov UC_RSI(%r11), %rsi
	mov UC_RDX(%r11), %rdx
	mov UC_RCX(%r11), %rcx
	mov UC_R8(%r11), %r8
	mov UC_R9(%r11), %r9
	mov UC_RSP(%r11), %rsp
	mov UC_RIP(%r11), %r11
	ENTER_SOFT_STACK %r10, %rax
	xor %eax, %eax
	jmp *%r11
END shstk_arch_load_context

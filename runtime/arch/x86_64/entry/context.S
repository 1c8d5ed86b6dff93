/* The ucontext functions. glibc's end in a RET to an address that no call pushed, so they are used
 * only where glibc leads. See context.c. */
#include "runtime/arch/x86_64/asm.inc"

.macro UNLESS_GLIBC_LEADS name
	cmpb $0, shstk_process + PROCESS_GLIBC_LEADS(%rip)
	jne __real_\name
.endm

/* Saves the caller's registers in the ucontext_t at %rdi, as glibc would, and leaves its shadow
 * stack pointer in %rdx. */
.macro SAVE_REGISTERS
	mov %rbx, UC_RBX(%rdi)
	mov %rbp, UC_RBP(%rdi)
	mov %r12, UC_R12(%rdi)
	mov %r13, UC_R13(%rdi)
	mov %r14, UC_R14(%rdi)
	mov %r15, UC_R15(%rdi)
	mov %rdi, UC_RDI(%rdi)
	mov %rsi, UC_RSI(%rdi)
	mov %rdx, UC_RDX(%rdi)
	mov %rcx, UC_RCX(%rdi)
	mov %r8, UC_R8(%rdi)
	mov %r9, UC_R9(%rdi)
	mov (%rsp), %rax
	mov %rax, UC_RIP(%rdi)
	lea 8(%rsp), %rax
	mov %rax, UC_RSP(%rdi)
	lea UC_FPREGS_MEM(%rdi), %rax
	mov %rax, UC_FPREGS(%rdi)
	fnstenv (%rax)
	fldenv (%rax)	/* storing it has masked the exceptions */
	stmxcsr UC_MXCSR(%rdi)
	READ_CALLER_SSP %rdx
.endm

WRAPPER getcontext
	UNLESS_GLIBC_LEADS getcontext
	SAVE_REGISTERS
	xor %esi, %esi
	jmp shstk_context_swap
END __wrap_getcontext

WRAPPER swapcontext
	UNLESS_GLIBC_LEADS swapcontext
	SAVE_REGISTERS
	jmp shstk_context_swap
END __wrap_swapcontext

WRAPPER setcontext
	UNLESS_GLIBC_LEADS setcontext
	mov %rdi, %rsi
	xor %edi, %edi
	jmp shstk_context_swap
END __wrap_setcontext

WRAPPER makecontext
	UNLESS_GLIBC_LEADS makecontext
	jmp shstk_context_make
END __wrap_makecontext

/* shstk_context_load(const ucontext_t *, struct context *, uintptr_t ssp)
 * Pops the shadow stack to `ssp`, and goes on with the saved registers. */
FUNCTION shstk_context_load
	mov %rdi, %r11
	mov UC_FPREGS(%r11), %rax
	fldenv (%rax)
	ldmxcsr UC_MXCSR(%r11)
	POP_SHADOW_TO %rdx, %rax
	.cfi_undefined %rip
	mov CONTEXT_SOFT(%rsi), %r10
	mov shstk_soft_current@gottpoff(%rip), %rax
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
	mov %r10, %fs:(%rax)
	xor %eax, %eax
	jmp *%r11
END shstk_context_load

/* A context's outermost frame. Its function is in %r12 and its successor in %rbx. */
FUNCTION shstk_context_start
	.cfi_undefined %rip
	call *%r12
	mov %rbx, %rdi
	call shstk_context_finish
	ud2
END shstk_context_start

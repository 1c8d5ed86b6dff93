/* The ucontext functions. glibc's end in a RET to an address that no call pushed, so they are used
 * only where glibc enabled the shadow stack. See flow/context.c. */
#include "runtime/lib/arch/x86_64/asm.inc"

.macro UNLESS_ENABLED_BY_GLIBC name
	cmpb $0, shstk_process + PROCESS_ENABLED_BY_GLIBC(%rip)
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

FLOW_WRAPPER getcontext
	UNLESS_ENABLED_BY_GLIBC getcontext
	SAVE_REGISTERS
	xor %esi, %esi
	jmp shstk_context_swap
END __wrap_getcontext

FLOW_WRAPPER swapcontext
	UNLESS_ENABLED_BY_GLIBC swapcontext
	SAVE_REGISTERS
	jmp shstk_context_swap
END __wrap_swapcontext

FLOW_WRAPPER setcontext
	UNLESS_ENABLED_BY_GLIBC setcontext
	mov %rdi, %rsi
	xor %edi, %edi
	jmp shstk_context_swap
END __wrap_setcontext

FLOW_WRAPPER makecontext
	UNLESS_ENABLED_BY_GLIBC makecontext
	jmp shstk_make_context
END __wrap_makecontext

/* From a hook into C, and back with every register as it was. */
#include "runtime/asm.inc"

/* Calls function(mark, pc) for a hook, which has left the mark just below our return address.
 * Clears the zero flag if the function returns true. */
.macro SLOW_PATH name, function
EXPORTED \name
	lea -8(%rsp), %rsp
	.cfi_adjust_cfa_offset 8
	STASH %rbp
	.cfi_rel_offset %rbp, 0
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
.irp saved, %rax, %rcx, %rdx, %rsi, %rdi, %r8, %r9, %r10, %r11
	push \saved
.endr
	and $-16, %rsp
	mov 8(%rbp), %rdi
	mov 24(%rbp), %rsi
	call \function
	test %al, %al
	lea -72(%rbp), %rsp
.irp saved, %r11, %r10, %r9, %r8, %rdi, %rsi, %rdx, %rcx, %rax
	pop \saved
.endr
	pop %rbp
	.cfi_def_cfa %rsp, 16
	.cfi_restore %rbp
	lea 8(%rsp), %rsp
	.cfi_adjust_cfa_offset -8
	ret
END \name
.endm

SLOW_PATH shstk_soft_enter_slow, shstk_soft_enter
SLOW_PATH shstk_soft_exit_slow, shstk_soft_exit

/* x87, SSE, AVX and the three parts of AVX-512, and where the last of them ends. */
#define XSAVE_FEATURES 0xe7
#define XSAVE_BYTES 2688
#define XSAVE_HEADER 512
#define CPUID_OSXSAVE_BIT 27

/* bool shstk_call_saving_vectors(bool (*function)(void *), void *argument) */
FUNCTION shstk_call_saving_vectors
	STASH %rbp
	.cfi_rel_offset %rbp, 0
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	push %rbx
	.cfi_rel_offset %rbx, -8
	sub $XSAVE_BYTES, %rsp
	and $-64, %rsp
	mov %rdi, %r11
	mov %rsi, %rdi

	/* CPUID is slow in a virtual machine, so ask once. */
	mov cpu_features(%rip), %ecx
	test %ecx, %ecx
	jnz 1f
	mov $1, %eax
	cpuid
	mov %ecx, cpu_features(%rip)
1:	bt $CPUID_OSXSAVE_BIT, %ecx
	jnc .Lwithout_xsave

	xor %edx, %edx
.irp offset, 0, 8, 16, 24, 32, 40, 48, 56
	mov %rdx, XSAVE_HEADER + \offset(%rsp)
.endr
	mov $XSAVE_FEATURES, %eax
	xsave64 (%rsp)
	call *%r11
	mov %eax, %ecx
	mov $XSAVE_FEATURES, %eax
	xor %edx, %edx
	xrstor64 (%rsp)
	mov %ecx, %eax
	jmp .Ldone
.Lwithout_xsave:
	fxsave64 (%rsp)
	call *%r11
	fxrstor64 (%rsp)
.Ldone:
	mov -8(%rbp), %rbx
	.cfi_restore %rbx
	leave
	.cfi_def_cfa %rsp, 8
	.cfi_restore %rbp
	ret
END shstk_call_saving_vectors

	.lcomm cpu_features, 4

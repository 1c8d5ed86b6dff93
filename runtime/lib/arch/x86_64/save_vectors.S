#include "runtime/lib/arch/x86_64/asm.inc"

/* x87, SSE, AVX and the three parts of AVX-512. */
#define XSAVE_FEATURES 0xe7
#define XSAVE_HEADER 512
#define CPUID_OSXSAVE_BIT 27

/* bool shstk_arch_call_saving_vectors(function, argument, room): see arch.h. */
FUNCTION shstk_arch_call_saving_vectors
	PUSH_CFI %rbx
	.cfi_rel_offset %rbx, 0
	mov %rdi, %r11
	mov %rsi, %rdi
	mov %rdx, %rsi

	/* CPUID is slow in a virtual machine, so ask once. */
	mov cpu_features(%rip), %ecx
	test %ecx, %ecx
	jnz 1f
	mov $1, %eax
	cpuid
	mov %ecx, cpu_features(%rip)
1:	mov %rsi, %rbx
	bt $CPUID_OSXSAVE_BIT, %ecx
	jnc .Lwithout_xsave

	xor %edx, %edx
.irp offset, 0, 8, 16, 24, 32, 40, 48, 56
	mov %rdx, XSAVE_HEADER + \offset(%rbx)
.endr
	mov $XSAVE_FEATURES, %eax
	xsave64 (%rbx)
	call *%r11
	mov %eax, %ecx
	mov $XSAVE_FEATURES, %eax
	xor %edx, %edx
	xrstor64 (%rbx)
	mov %ecx, %eax
	jmp .Ldone
.Lwithout_xsave:
	fxsave64 (%rbx)
	call *%r11
	fxrstor64 (%rbx)
.Ldone:
	POP_CFI %rbx
	.cfi_restore %rbx
	ret
END shstk_arch_call_saving_vectors

	.lcomm cpu_features, 4

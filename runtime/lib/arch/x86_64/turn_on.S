#include <sys/syscall.h>

#include "runtime/lib/arch/x86_64/asm.inc"

.macro ARCH_PRCTL operation, feature
	mov $\operation, %edi
	mov $\feature, %esi
	mov $SYS_arch_prctl, %eax
	syscall
.endm

/* Pushes %rax on the shadow stack. Only a call can move its pointer down, and a call to the very
 * next instruction does not. */
.macro PUSH_SHADOW
	call .Lpushed\@
	int3
.Lpushed\@:
	.cfi_adjust_cfa_offset 8
	POP_CFI %rcx
	rdsspq %rcx
	wrssq %rax, (%rcx)
.endm

/* int shstk_arch_turn_on(const uintptr_t *addresses, size_t count): see arch.h.
 * Writing to the shadow stack is allowed only for the length of this function. */
FUNCTION shstk_arch_turn_on
	mov %rdi, %r8
	mov %rsi, %r9
	ARCH_PRCTL SHADOW_STACK_ENABLE, FEATURE_SHSTK
	test %eax, %eax
	jnz .Lreturn
	ARCH_PRCTL SHADOW_STACK_ENABLE, FEATURE_WRSS
	test %eax, %eax
	jnz .Lundo
.Lnext:
	mov -8(%r8, %r9, 8), %rax
	PUSH_SHADOW
	dec %r9
	jnz .Lnext
	mov (%rsp), %rax
	PUSH_SHADOW
	ARCH_PRCTL SHADOW_STACK_DISABLE, FEATURE_WRSS
	xor %eax, %eax
.Lreturn:
	ret
.Lundo:
	mov %eax, %r8d
	ARCH_PRCTL SHADOW_STACK_DISABLE, FEATURE_SHSTK
	mov %r8d, %eax
	ret
END shstk_arch_turn_on

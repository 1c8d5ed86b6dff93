/* The wrapper of vfork. See flow/fork.c. */
#include <sys/syscall.h>

#include "runtime/lib/arch/x86_64/asm.inc"

/* The child runs on the parent's stacks, and overwrites whatever lies beyond the caller's frame. So
 * the return address leaves both stacks first, and waits in a register. This serves even where
 * glibc enabled the shadow stack, for its vfork leaves a dead entry in the child's traces. */
#ifndef SHSTK_SHARED
	.globl __real_vfork	/* GNU ld 2.40 crashes on a wrapper whose original it has never heard of */
#endif
FLOW_WRAPPER vfork
	PUSH_CFI %rax
	call shstk_vfork_begin
	POP_CFI %rsi
	mov %eax, %esi
	POP_CFI %rdx
	.cfi_register %rip, %rdx
	READ_CALLER_SSP %rcx
	POP_SHADOW_TO %rcx, %rax
	mov $SYS_vfork, %eax
	syscall
	test %eax, %eax
	jz 1f
	mov %eax, %edi
	PUSH_CFI %rdx
	.cfi_offset %rip, -8
	PUSH_CFI %rdx
	lea 16(%rsp), %rdx
	call shstk_vfork_end
	POP_CFI %rdx
	POP_CFI %rdx
	.cfi_register %rip, %rdx
1:	jmp *%rdx
END __wrap_vfork

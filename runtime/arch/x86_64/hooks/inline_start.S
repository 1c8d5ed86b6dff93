/* In a static program, inline code reads shstk_soft_current in ifunc resolvers too. Until libc sets
 * the thread pointer, one stands in by which that is null. This runs before a static PIE has
 * relocated itself. */
#include <sys/syscall.h>

#include "runtime/arch/x86_64/asm.inc"

#define ARCH_SET_FS 0x1002

FUNCTION __wrap___libc_start_main
.irp name, rcx, rsi, rdi
	PUSH_CFI %\name
.endr
	mov shstk_soft_current@gottpoff(%rip), %rax
	lea no_stack(%rip), %rsi
	sub %rax, %rsi
	mov $ARCH_SET_FS, %edi
	mov $SYS_arch_prctl, %eax
	syscall
.irp name, rdi, rsi, rcx
	POP_CFI %\name
.endr
	jmp __real___libc_start_main
END __wrap___libc_start_main

	.lcomm no_stack, 8

/* The hooks of inline code for a static program, whose ifunc resolvers run before there is
 * thread-local storage. shstk-cc asks for them by the name shstk_static_inline_hooks, and they then
 * override the weak ones. */
#define WAIT_FOR_CONSTRUCTORS
#include "runtime/arch/x86_64/hooks/inline.S"

#define ARCH_SET_FS 0x1002

START_WITH_CONSTRUCTORS shstk_static_inline_hooks

/* Inline code reads shstk_soft_current regardless. Until libc sets the thread pointer, one stands in
 * by which that is null. This runs before a static PIE has relocated itself. */
	.text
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

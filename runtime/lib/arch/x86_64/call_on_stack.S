#include "runtime/lib/arch/x86_64/asm.inc"

/* shstk_arch_call_on_stack(argument, function, top): see arch.h. */
FUNCTION shstk_arch_call_on_stack
	PUSH_CFI %rbp
	.cfi_rel_offset %rbp, 0
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	mov %rdx, %rsp
	call *%rsi
	leave
	.cfi_def_cfa %rsp, 8
	.cfi_restore %rbp
	ret
END shstk_arch_call_on_stack

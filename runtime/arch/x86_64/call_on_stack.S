#include "runtime/arch/x86_64/asm.inc"

/* shstk_call_on_stack(argument, function, top): calls it on the stack that ends at `top`. */
FUNCTION shstk_call_on_stack
	STASH %rbp
	.cfi_rel_offset %rbp, 0
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	mov %rdx, %rsp
	call *%rsi
	leave
	.cfi_def_cfa %rsp, 8
	.cfi_restore %rbp
	ret
END shstk_call_on_stack

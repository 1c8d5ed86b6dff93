#include "runtime/lib/arch/aarch64/asm.inc"

/* shstk_arch_call_on_stack(argument, function, top): see arch.h. */
FUNCTION shstk_arch_call_on_stack
	OPEN_FRAME 16
	.cfi_def_cfa_register x29
	mov sp, x2
	blr x1
	mov sp, x29
	.cfi_def_cfa_register sp
	CLOSE_FRAME 16
	ret
END shstk_arch_call_on_stack

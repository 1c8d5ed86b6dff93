#include "runtime/lib/arch/x86_64/asm.inc"

/* Takes the place of a RET that faulted. The stack holds a shadow stack pointer, and above it an
 * address. Pops the shadow stack to the one and jumps to the other. Every register is kept, and the
 * flags, for a caller may know that its callee spares them. The GDB extension knows the runtime by
 * this name. */
EXPORTED _shstk_debug_recovered
	.cfi_adjust_cfa_offset 8
	pushfq
	.cfi_adjust_cfa_offset 8
	PUSH_CFI %r10
	PUSH_CFI %r11
	mov 24(%rsp), %r11
	POP_SHADOW_TO %r11, %r10
	POP_CFI %r11
	POP_CFI %r10
	popfq
	.cfi_adjust_cfa_offset -8
	lea 16(%rsp), %rsp
	.cfi_adjust_cfa_offset -16
	notrack jmp *-8(%rsp)
END _shstk_debug_recovered

#include "runtime/lib/arch/aarch64/asm.inc"

/* shstk_arch_switch_and_call(shadow_sp, left, land, argument): see arch.h. A shadow stack that was
 * left has a cap just below its pointer. */
FUNCTION shstk_arch_switch_and_call
	cbz x0, 1f
	sub x0, x0, #8
	GCSSS1(x0)
	GCSSS2(x0)
	add x0, x0, #8
	str x0, [x1]
1:	mov x0, x3
	mov x16, x2
	br x16
END shstk_arch_switch_and_call

#include "runtime/lib/arch/aarch64/asm.inc"

/* intptr_t shstk_arch_top_offset(void)
 * Returns the offset of shstk_soft_top from the thread pointer, or 0 if threads differ in that. The
 * second word of a TLS descriptor is the offset itself only for a variable in static TLS. */
FUNCTION shstk_arch_top_offset
#ifdef SHSTK_SHARED
	OPEN_FRAME 16
	adrp x0, :tlsdesc:shstk_soft_top
	ldr x1, [x0, #:tlsdesc_lo12:shstk_soft_top]
	add x0, x0, #:tlsdesc_lo12:shstk_soft_top
	ldr x2, [x0, #8]
	.tlsdesccall shstk_soft_top
	blr x1
	cmp x0, x2
	csel x0, x0, xzr, eq
	CLOSE_FRAME 16
#else
	adrp x0, :gottprel:shstk_soft_top
	ldr x0, [x0, #:gottprel_lo12:shstk_soft_top]
#endif
	ret
END shstk_arch_top_offset

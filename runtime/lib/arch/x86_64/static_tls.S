#include "runtime/lib/arch/x86_64/asm.inc"

/* intptr_t shstk_arch_top_offset(void)
 * Returns the offset of shstk_soft_top from the thread pointer, or 0 if threads differ in that. The
 * second word of a TLS descriptor is the offset itself only for a variable in static TLS. */
FUNCTION shstk_arch_top_offset
#ifdef SHSTK_SHARED
	lea shstk_soft_top@tlsdesc(%rip), %rax
	PUSH_CFI 8(%rax)
	call *shstk_soft_top@tlscall(%rax)
	POP_CFI %rdx
	cmp %rax, %rdx
	je 1f
	xor %eax, %eax
#else
	mov shstk_soft_top@gottpoff(%rip), %rax
#endif
1:	ret
END shstk_arch_top_offset

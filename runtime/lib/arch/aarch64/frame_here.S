#include "runtime/lib/arch/aarch64/asm.inc"

/* void shstk_arch_frame_here(struct arch_frame *frame): see arch.h. */
FUNCTION shstk_arch_frame_here
	mov x1, sp
	stp x30, x1, [x0, #FRAME_PC]
	stp x29, x19, [x0, #FRAME_FP]
	ret
END shstk_arch_frame_here

#include "runtime/lib/arch/aarch64/asm.inc"

/* Stores or loads all the registers at x19. Changes x9. */
.macro ALL_VECTORS operation
	add x9, x19, #VECTORS_Q(0)
	\operation {v0.2d-v3.2d}, [x9], #64
	\operation {v4.2d-v7.2d}, [x9], #64
	\operation {v8.2d-v11.2d}, [x9], #64
	\operation {v12.2d-v15.2d}, [x9], #64
	\operation {v16.2d-v19.2d}, [x9], #64
	\operation {v20.2d-v23.2d}, [x9], #64
	\operation {v24.2d-v27.2d}, [x9], #64
	\operation {v28.2d-v31.2d}, [x9]
.endm

/* bool shstk_arch_call_saving_vectors(function, argument, room): see arch.h.
 * What SVE adds to the registers is not kept. Any system call would discard it anyway. */
FUNCTION shstk_arch_call_saving_vectors
	OPEN_FRAME 32
	str x19, [sp, #16]
	.cfi_rel_offset x19, 16
	mov x19, x2
	ALL_VECTORS st1
	mrs x9, fpsr
	str w9, [x19, #VECTORS_FPSR]
	mov x9, x0
	mov x0, x1
	blr x9
	ldr w9, [x19, #VECTORS_FPSR]
	msr fpsr, x9
	ALL_VECTORS ld1
	ldr x19, [sp, #16]
	.cfi_restore x19
	CLOSE_FRAME 32
	ret
END shstk_arch_call_saving_vectors

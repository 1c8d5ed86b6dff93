#include "runtime/lib/arch/aarch64/asm.inc"

/* A context's outermost frame. Its function is in x20 and its successor in x19. */
OUTERMOST shstk_context_start
	blr x20
	mov x0, x19
	bl shstk_context_finish
	udf #0
END shstk_context_start

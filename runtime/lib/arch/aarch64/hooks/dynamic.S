/* The hooks of a module that the loader relocates. An ifunc resolver may run before it has done so,
 * and then finds the module's GOT empty. */
.macro LEARN_OFFSET too_early
	LOAD_SLOW_PATH shstk_soft_push
	cbz x16, \too_early
	LOAD_TLS_OFFSET shstk_soft_top, x17
	STORE_OFFSET \too_early
.endm

#include "runtime/lib/arch/aarch64/hooks/hooks.inc"
	ANNOUNCE_MODULE

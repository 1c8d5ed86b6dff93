/* The hooks of a module that the loader relocates. An ifunc resolver may run before it has done so,
 * and then finds the module's GOT empty. */
.macro LEARN_OFFSET too_early
	cmpq $0, shstk_soft_push@GOTPCREL(%rip)
	je \too_early
	LOAD_TLS_OFFSET shstk_soft_top, %r11
	test %r11, %r11
	jz \too_early
	mov %r11, shstk_soft_offset(%rip)
.endm

#include "runtime/lib/arch/x86_64/hooks/hooks.inc"
	ANNOUNCE_MODULE

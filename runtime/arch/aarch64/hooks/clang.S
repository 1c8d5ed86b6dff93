/* With our flags, Clang calls these from inside a function's frame, as it calls any function. It is
 * made to keep frame pointers, so the slot is just above where x29 points. stacks/soft.h gives the
 * order of the writes. */
#include "runtime/arch/aarch64/hooks/hooks.inc"

/* Loads x9 with the stack, x10 with its top, x11 with its slot offset, x12 with the newest entry's
 * mark, and x17 with the function's slot. */
.macro LOAD_TOP none
	add x17, x29, #8
	LOAD_STACK x9, x10, \none
	ldr x10, [x9, #SOFT_TOP]
	ldr x11, [x9, #SOFT_SLOT_OFFSET]
	ldr x12, [x10, x11]
.endm

.macro LOAD_RETURN_ADDRESS to
	mov x16, x30
	.cfi_register x30, x16
	ldr x30, [x17]
	hint #7	/* XPACLRI */
	mov \to, x30
	mov x30, x16
	.cfi_restore x30
.endm

	OPEN_BLOCK

HOOK __cyg_profile_func_enter_bare
.Lenter:
	BTI_C
	LOAD_TOP 1f
	ldr x13, [x9, #SOFT_LIMIT]
	cmp x10, x13
	ccmp x12, x29, #0, hi
	b.ls 1f
	LOAD_RETURN_ADDRESS x13
	sub x10, x10, #8
	str x10, [x9, #SOFT_TOP]
	str x29, [x10, x11]
	str x13, [x10]
	ret
1:	SLOW_ENTER
END __cyg_profile_func_enter_bare

HOOK __cyg_profile_func_exit, 16
.Lexit:
	BTI_C
	LOAD_TOP 1f
	cmp x12, x29
	b.ne 2f
	LOAD_RETURN_ADDRESS x13
	ldr x12, [x10]
	cmp x12, x13
	b.ne 3f
	mov x12, #-1
	str x12, [x10], #8
	str x10, [x9, #SOFT_TOP]
1:	ret
2:	SLOW_EXIT
3:	SLOW_EXIT SPARED_FRAME_BYTES
END __cyg_profile_func_exit

	CLOSE_BLOCK

/* The link asks for the hooks by this name. glibc has empty ones, which mold would prefer. */
	.globl shstk_clang_hooks
	.hidden shstk_clang_hooks
	.set shstk_clang_hooks, .Lenter

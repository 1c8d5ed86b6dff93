/* What the inline code of shstk-cc calls where it cannot do the work. A marker follows each call,
 * and tells where the function's slot is. These change only x16, x17 and x30. */
#include "runtime/arch/aarch64/hooks/hooks.inc"

/* The marker's flag stays in the low bits, for the slow path. */
.macro LOAD_SLOT
	ldr w17, [x30]
	ubfx x17, x17, #5, #16
	add x17, sp, x17
.endm

	OPEN_BLOCK

HOOK shstk_inline_enter
.Lenter:
	BTI_C	/* a linker's veneer comes by a register */
	IF_TOO_EARLY 1f
	LOAD_SLOT
	SLOW_ENTER
1:	ret
END shstk_inline_enter

HOOK shstk_inline_exit, 16
.Lexit:
	BTI_C
	LOAD_STACK x16, x17, 2f
	ldr x17, [x16, #SOFT_TOP]
	ldr x16, [x16, #SOFT_SLOT_OFFSET]
	ldr x16, [x17, x16]
	LOAD_SLOT
	/* If the newest entry is this slot's, the gate has found a wrong address there. */
	add x16, x16, #8
	eor x16, x16, x17
	and x16, x16, #~A64_MARKER_SVE
	cbz x16, 1f
	SLOW_EXIT
1:	SLOW_EXIT SPARED_FRAME_BYTES
2:	ret
END shstk_inline_exit

	CLOSE_BLOCK
	NOTE NOTE_INLINE, 0

/* What the inline code of shstk-cc calls: where it cannot do the work, and where it seldom runs. A
 * marker follows each call, and tells where the function's mark is. */
#include "runtime/arch/x86_64/hooks/hooks.inc"

/* Loads %r9 with the mark, %r11 with the stack and %r10 with its top. */
.macro LOAD_MARK_AND_STACK none
	mov (%rsp), %r11
	lea 8(%rsp), %r9
	cmpb $MARKER_FP, 3(%r11)
	cmove %rbp, %r9
	movslq 4(%r11), %r11
	add %r11, %r9
	mov shstk_soft_current@gottpoff(%rip), %r11
	mov %fs:(%r11), %r11
	test %r11, %r11
	jz \none
	mov SOFT_TOP(%r11), %r10
.endm

	OPEN_BLOCK

HOOK shstk_inline_enter
.Lenter:
	RETURN_IF_TOO_EARLY
	SAVE_SCRATCH
	LOAD_MARK_AND_STACK 1f
	cmp SOFT_LIMIT(%r11), %r10
	jbe 1f
	add SOFT_SLOT_OFFSET(%r11), %r10
	cmp %r9, (%r10)
	jbe 1f
	subq $8, SOFT_TOP(%r11)
	mov %r9, -8(%r10)
	sub SOFT_SLOT_OFFSET(%r11), %r10
	mov 8(%r9), %r9
	mov %r9, -8(%r10)
	RESTORE_SCRATCH
	ret
1:	RESTORE_SCRATCH
	CALL_SLOW_PATH enter, marker
	ret
END shstk_inline_enter

HOOK shstk_inline_exit, 16
.Lexit:
	RETURN_IF_TOO_EARLY
	SAVE_SCRATCH
	LOAD_MARK_AND_STACK 1f
	add SOFT_SLOT_OFFSET(%r11), %r10
	cmp %r9, (%r10)
	jne 2f
	sub SOFT_SLOT_OFFSET(%r11), %r10
	mov 8(%r9), %r9
	cmp %r9, (%r10)
	jne 5f
	movq $-1, (%r10)
	add $8, %r10
	mov %r10, SOFT_TOP(%r11)
1:	RESTORE_SCRATCH
	ret
	SLOW_EXITS marker
END shstk_inline_exit

	CLOSE_BLOCK
	NOTE NOTE_INLINE, 0

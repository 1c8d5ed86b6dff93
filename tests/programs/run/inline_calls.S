/* The calls that shstk-cc writes, in two functions and a cold part. This code is never run. */
#include "runtime/abi/hooks.h"

.macro MARKED_CALL hook, base
	call \hook
	.byte 0x0f, 0x1f, 0x84, \base
	.long 0
.endm

	.text
	.balign HOOKS_ALIGNMENT
block:	.quad HOOKS_MARK, end - block
	.balign HOOKS_ENTRY
enter_hook:
	ret
exit_hook:
	ret
end:

enters_twice:
	.cfi_startproc
	MARKED_CALL enter_hook, 0x24
	MARKED_CALL exit_hook, 0x24
	MARKED_CALL enter_hook, 0x24
	.cfi_endproc

has_frame_pointer:
	.cfi_startproc
	MARKED_CALL enter_hook, 0x25
	.cfi_endproc

cold_part:
	.cfi_startproc
	MARKED_CALL exit_hook, 0x25
	.cfi_endproc

	.section .note.GNU-stack, "", @progbits

/* Hooks that call the runtime's slow paths as those of release 0.1 do, with the mark just below the
 * return address. Programs that were built then have such hooks linked in. */
.macro HOOK name, path
	.globl \name
	.hidden \name
\name:
	mov %rsp, -16(%rsp)
	call *\path@GOTPCREL(%rip)
	ret
.endm

	.text
HOOK __fentry__, shstk_soft_enter_slow
HOOK __return__, shstk_soft_exit_slow
	.section .note.GNU-stack, "", @progbits

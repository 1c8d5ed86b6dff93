/* Hooks that only return, for the benchmark: what GCC's two extra calls cost by themselves. */
	.text
	.globl __fentry__, __return__
	.hidden __fentry__, __return__
	.p2align 6
__fentry__:
	ret
	.p2align 6
__return__:
	ret
	.section .note.GNU-stack, "", @progbits

/* The block that holds a module's hooks, as abi/hooks.h describes it. It opens, has the entry hook at
 * .Lenter and the exit hook at .Lexit, and closes. With WAIT_FOR_CONSTRUCTORS, the hooks are those of
 * a static program, and override the usual ones. */

.macro HOOK name, alignment=64
#ifdef WAIT_FOR_CONSTRUCTORS
	.globl \name
#else
	.weak \name
#endif
	.hidden \name
	.type \name, %function
	.balign \alignment
\name:
	.cfi_startproc
.endm

.macro OPEN_BLOCK
	.balign HOOKS_ALIGNMENT
.Lblock:
	.quad HOOKS_MARK, .Lend - .Lblock
.endm

.macro CLOSE_BLOCK
.Lend:
	.org .Lblock + HOOKS_ALIGNMENT	/* fails if the hooks have outgrown their block */
	NOTE NOTE_HOOKS, 12
.Ldescriptor:
	.long .Lenter - .Ldescriptor, .Lexit - .Ldescriptor, .Lend - .Ldescriptor
.endm

/* Also defines the flag `constructing`, which the function is to set. */
.macro RUN_AS_FIRST_CONSTRUCTOR name
	.section .init_array.00000, "aw", %init_array
	.p2align 3
	.quad \name

	.lcomm constructing, 1
.endm

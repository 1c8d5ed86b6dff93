/* The block that holds a module's hooks, as abi/hooks.h describes it. It opens, has the entry hook at
 * .Lenter and the exit hook at .Lexit, and closes. */

.macro HOOK name, alignment
	.globl \name
	.hidden \name
	.type \name, %function
	.balign \alignment
\name:
	.cfi_startproc
.endm

.macro OPEN_BLOCK
	.balign HOOKS_ALIGNMENT
.Lblock:
	.quad HOOKS_MAGIC, .Lend - .Lblock
.endm

.macro CLOSE_BLOCK
.Lend:
	.org .Lblock + HOOKS_ALIGNMENT	/* fails if the hooks have outgrown their block */
	NOTE NOTE_HOOKS, 12
.Ldescriptor:
	.long .Lenter - .Ldescriptor, .Lexit - .Ldescriptor, .Lend - .Ldescriptor
.endm

.macro DEFINE_OFFSET
	.data
	.p2align 3
	.globl shstk_soft_offset
	.hidden shstk_soft_offset
	.type shstk_soft_offset, %object
	.size shstk_soft_offset, 8
shstk_soft_offset:
	.quad 0
.endm

.macro RUN_AS_FIRST_CONSTRUCTOR name
	.section .init_array.00000, "aw", %init_array
	.p2align 3
	.quad \name
.endm

/* Has the module listed before its own constructors run, as dlopen has yet to return by then. */
.macro ANNOUNCE_MODULE
#if !LIBC_LISTS_MODULES
	RUN_AS_FIRST_CONSTRUCTOR shstk_elf_list_loaded
#endif
.endm

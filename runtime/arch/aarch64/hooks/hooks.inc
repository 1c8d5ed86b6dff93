/* What the hooks of the software shadow stack share. They are linked into each module, hidden.
 *
 * These macros change only x16 and x17, and leave the flags alone. The slow paths take the
 * instrumented function's slot in x17: see entry/slow_paths.S. */
#include <sys/syscall.h>

#include "runtime/arch/aarch64/asm.inc"
#include "runtime/arch/hook_block.inc"

#define SIGNAL_ABORT 6

/* Loads the current stack. The offset is 0 until the loader has relocated it. */
.macro LOAD_STACK to, scratch, none
	adrp \scratch, :gottprel:shstk_soft_current
	ldr \scratch, [\scratch, #:gottprel_lo12:shstk_soft_current]
	cbz \scratch, \none
	mrs \to, tpidr_el0
	ldr \to, [\to, \scratch]
	cbz \to, \none
.endm

/* Goes through the GOT, for the PLT would lose x17. An ifunc resolver may find it still empty. */
.macro CALL_SLOW_PATH hook
	adrp x16, :got:shstk_soft_\hook\()_by_slot
	ldr x16, [x16, #:got_lo12:shstk_soft_\hook\()_by_slot]
	cbz x16, .Lunbound\@
	blr x16
.Lunbound\@:
.endm

/* Raises SIGABRT from here, so that the core shows no frame of ours but the hook's. The unwind rules
 * lead to the function's own values of the registers that this takes. */
.macro ABORT
	stp x0, x1, [sp, #-32]!
	.cfi_adjust_cfa_offset 32
	.cfi_rel_offset x0, 0
	.cfi_rel_offset x1, 8
	str x8, [sp, #16]
	.cfi_rel_offset x8, 16
	mov x8, #SYS_gettid
	svc #0
	mov x1, #SIGNAL_ABORT
	mov x8, #SYS_tkill
	svc #0
	ldr x8, [sp, #16]
	.cfi_restore x8
	ldp x0, x1, [sp], #32
	.cfi_adjust_cfa_offset -32
	.cfi_restore x0
	.cfi_restore x1
.endm

/* Opens a frame that lies `spared` bytes down the stack, and keeps x17 in it. */
.macro OPEN_HOOK_FRAME spared=0
.if \spared
	sub sp, sp, #\spared
	.cfi_adjust_cfa_offset \spared
.endif
	stp x17, x30, [sp, #-16]!
	.cfi_adjust_cfa_offset 16
	.cfi_rel_offset x30, 8
.endm

.macro CLOSE_HOOK_FRAME spared=0
	ldp x17, x30, [sp], #16
	.cfi_adjust_cfa_offset -16
	.cfi_restore x30
.if \spared
	add sp, sp, #\spared
	.cfi_adjust_cfa_offset -\spared
.endif
.endm

.macro SLOW_ENTER
	OPEN_HOOK_FRAME
	CALL_SLOW_PATH enter
	CLOSE_HOOK_FRAME
	ret
.endm

/* Where the return address is wrong, the buffer that overflowed may lie in the dead frame of a
 * callee. So the hook first steps past that evidence. */
.macro SLOW_EXIT spared=0
	OPEN_HOOK_FRAME \spared
.Lagain\@:
	CALL_SLOW_PATH exit
	cbz x16, .Lgo_on\@
	ABORT
	ldr x17, [sp]
	b .Lagain\@
.Lgo_on\@:
	CLOSE_HOOK_FRAME \spared
	ret
.endm

.macro IF_TOO_EARLY label
#ifdef WAIT_FOR_CONSTRUCTORS
	adrp x16, constructing
	ldrb w16, [x16, #:lo12:constructing]
	cbz w16, \label
#endif
.endm

/* Defines a function of this name, which lets the hooks start once constructors do. */
.macro START_WITH_CONSTRUCTORS name
	.text
FUNCTION \name
	adrp x16, constructing
	mov w17, #1
	strb w17, [x16, #:lo12:constructing]
	ret
END \name
	RUN_AS_FIRST_CONSTRUCTOR \name
.endm

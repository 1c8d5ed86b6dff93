/* From a hook into C, and back with every register as it was. */
#include "runtime/lib/arch/x86_64/asm.inc"

/* Calls function(slot, pc) for a hook, and clears the zero flag if that returns true. The no-op at
 * `pc` addresses the slot from the instrumented function's frame pointer, or from its stack pointer,
 * which is `depth` further up than a call of the hook would leave it. */
.macro SLOW_PATH name, function, depth=0
EXPORTED \name
	PUSH_CFI %rbp
	.cfi_rel_offset %rbp, 0
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
.irp saved, %rax, %rcx, %rdx, %rsi, %rdi, %r8, %r9, %r10, %r11
	push \saved
.endr
	and $-16, %rsp
	mov 16(%rbp), %rsi
	lea 24 + \depth(%rbp), %rdi
	cmpb $SLOT_NOP_FP, 3(%rsi)
	cmove (%rbp), %rdi
	movslq 4(%rsi), %rax
	add %rax, %rdi
	call \function
	test %al, %al
	lea -72(%rbp), %rsp
.irp saved, %r11, %r10, %r9, %r8, %rdi, %rsi, %rdx, %rcx, %rax
	pop \saved
.endr
	pop %rbp
	.cfi_def_cfa %rsp, 8
	.cfi_restore %rbp
	ret
END \name
.endm

SLOW_PATH shstk_soft_push, shstk_soft_enter
SLOW_PATH shstk_soft_pop, shstk_soft_exit
SLOW_PATH shstk_soft_pop_from_afar, shstk_soft_exit, SPARED_FRAME_BYTES

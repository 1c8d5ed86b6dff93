/* From a hook into C, and back with every register as it was. */
#include "runtime/arch/x86_64/asm.inc"

/* Calls function(mark, pc) for a hook. `mark` is how to load that, once %rbp is the frame pointer
 * and 24(%rbp) the hook's return address. Clears the zero flag if the function returns true. */
.macro SLOW_PATH name, function, mark:vararg
EXPORTED \name
	lea -8(%rsp), %rsp
	.cfi_adjust_cfa_offset 8
	PUSH_CFI %rbp
	.cfi_rel_offset %rbp, 0
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
.irp saved, %rax, %rcx, %rdx, %rsi, %rdi, %r8, %r9, %r10, %r11
	push \saved
.endr
	and $-16, %rsp
	\mark, %rdi
	mov 24(%rbp), %rsi
	call \function
	test %al, %al
	lea -72(%rbp), %rsp
.irp saved, %r11, %r10, %r9, %r8, %rdi, %rsi, %rdx, %rcx, %rax
	pop \saved
.endr
	pop %rbp
	.cfi_def_cfa %rsp, 16
	.cfi_restore %rbp
	lea 8(%rsp), %rsp
	.cfi_adjust_cfa_offset -8
	ret
END \name
.endm

/* For GCC's hooks, the mark is the hook's stack pointer, or where that was before it stepped past a
 * smashed frame. For Clang's it is the function's frame pointer. */
SLOW_PATH shstk_soft_enter_by_sp, shstk_soft_enter, lea 24(%rbp)
SLOW_PATH shstk_soft_exit_by_sp, shstk_soft_exit, lea 24(%rbp)
SLOW_PATH shstk_soft_exit_by_far_sp, shstk_soft_exit, lea 24 + SPARED_FRAME_BYTES(%rbp)
SLOW_PATH shstk_soft_enter_by_fp, shstk_soft_enter, mov (%rbp)
SLOW_PATH shstk_soft_exit_by_fp, shstk_soft_exit, mov (%rbp)

/* Inline code has a marker where the hook returns to. It addresses the mark from the function's
 * stack pointer, which is `depth` above the hook's, or from its frame pointer. */
.macro LOAD_MARK depth, to
	mov 24(%rbp), %rsi
	lea 32 + \depth(%rbp), \to
	cmpb $MARKER_FP, 3(%rsi)
	cmove (%rbp), \to
	movslq 4(%rsi), %rsi
	add %rsi, \to
.endm

SLOW_PATH shstk_soft_enter_by_marker, shstk_soft_enter, LOAD_MARK 0
SLOW_PATH shstk_soft_exit_by_marker, shstk_soft_exit, LOAD_MARK 0
SLOW_PATH shstk_soft_exit_by_far_marker, shstk_soft_exit, LOAD_MARK SPARED_FRAME_BYTES

/* The hooks of release 0.1 leave the mark just below our return address. */
SLOW_PATH shstk_soft_enter_slow, shstk_soft_enter, mov 8(%rbp)
SLOW_PATH shstk_soft_exit_slow, shstk_soft_exit, mov 8(%rbp)

/* The fast paths of the software shadow stack. soft/soft.h gives the order of their writes.
 *
 * Hooks are linked into each module, hidden: through a lazily bound PLT entry they would lose r10.
 * They change nothing but the flags, and never move the stack pointer. They keep what they must in
 * the red zone, which signals leave alone.
 *
 * `mark` is a register that points 8 bytes below the instrumented function's return slot. */
#include <sys/syscall.h>

#include "runtime/asm.inc"

#define SIGNAL_ABORT 6

.macro SAVE_SCRATCH
	mov %r11, -8(%rsp)
	mov %r10, -16(%rsp)
	mov %r9, -24(%rsp)
.endm

.macro RESTORE_SCRATCH
	mov -8(%rsp), %r11
	mov -16(%rsp), %r10
	mov -24(%rsp), %r9
.endm

/* Loads %r11 with the stack, %r10 with its top and %r9 with its slot offset. */
.macro LOAD_STACK none
	mov shstk_soft_current@gottpoff(%rip), %r11
	mov %fs:(%r11), %r11
	test %r11, %r11
	jz \none
	mov SOFT_TOP(%r11), %r10
	mov SOFT_SLOT_OFFSET(%r11), %r9
.endm

.macro CALL_SLOW_PATH path, mark
	mov \mark, -16(%rsp)
	call *\path@GOTPCREL(%rip)
.endm

.macro HOOK name
	.globl \name
	.hidden \name
	.type \name, @function
	.p2align 6
\name:
	.cfi_startproc
.endm

.macro HOOKS enter, exit, mark
	.balign HOOKS_ALIGNMENT
.Lblock:
	.quad HOOKS_MARK, .Lend - .Lblock

HOOK \enter
	_CET_ENDBR	/* GCC calls it through the GOT, unless the linker makes that direct */
	SAVE_SCRATCH
	cmp 8(\mark), %r10	/* a nested function has pushed its static chain */
	je 1f
	LOAD_STACK 1f
	cmp SOFT_LIMIT(%r11), %r10
	jbe 1f
	cmp \mark, (%r10, %r9)
	jbe 1f
	sub $8, %r10
	mov %r10, SOFT_TOP(%r11)
	mov \mark, (%r10, %r9)
	mov 8(\mark), %r9
	mov %r9, (%r10)
	RESTORE_SCRATCH
	ret
1:	RESTORE_SCRATCH
	CALL_SLOW_PATH shstk_soft_enter_slow, \mark
	ret
END \enter

HOOK \exit
	SAVE_SCRATCH
	LOAD_STACK 1f
	cmp \mark, (%r10, %r9)
	jne 2f
	mov 8(\mark), %r9
	cmp %r9, (%r10)
	jne 2f
	movq $-1, (%r10)
	add $8, %r10
	mov %r10, SOFT_TOP(%r11)
1:	RESTORE_SCRATCH
	ret
2:	RESTORE_SCRATCH
3:	CALL_SLOW_PATH shstk_soft_exit_slow, \mark
	jnz 4f
	ret
	/* Stop here, so that the core shows no frame of ours but this one. */
4:	mov $SYS_gettid, %eax
	syscall
	mov %eax, %edi
	mov $SIGNAL_ABORT, %esi
	mov $SYS_tkill, %eax
	syscall
	jmp 3b
END \exit
.Lend:

	NOTE NOTE_HOOKS, 12
.Ldescriptor:
	.long \enter - .Ldescriptor, \exit - .Ldescriptor, .Lend - .Ldescriptor
.endm

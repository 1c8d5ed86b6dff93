/* The fast paths of the software shadow stack. soft/soft.h gives the order of their writes.
 *
 * Hooks are linked into each module, hidden: through a lazily bound PLT entry they would lose r10.
 * They change nothing but the flags, and keep their return address on top of the stack. What they
 * must save goes in the red zone, which signals leave alone: at its far end, for a function that
 * has just run its epilogue has left its locals there, and they are evidence of an overflow.
 *
 * `mark` is a register that points 8 bytes below the instrumented function's return slot. */
#include <sys/syscall.h>

#include "runtime/asm.inc"

#define SIGNAL_ABORT 6

/* How much of a smashed frame is spared. It is less than a page, so no guard page is passed. */
#define EVIDENCE_BYTES 3584

.macro SAVE_SCRATCH
	mov %r11, -128(%rsp)
	mov %r10, -120(%rsp)
	mov %r9, -112(%rsp)
.endm

.macro RESTORE_SCRATCH
	mov -128(%rsp), %r11
	mov -120(%rsp), %r10
	mov -112(%rsp), %r9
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

.macro RETURN_IF_TOO_EARLY
#ifdef WAIT_FOR_CONSTRUCTORS
	cmpb $0, constructing(%rip)
	jne .Lin_time\@
	ret
.Lin_time\@:
#endif
.endm

.macro HOOK name
#ifdef WAIT_FOR_CONSTRUCTORS
	.globl \name
#else
	.weak \name
#endif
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
.Lenter:
	_CET_ENDBR	/* GCC calls it through the GOT, unless the linker makes that direct */
	RETURN_IF_TOO_EARLY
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
.Lexit:
	RETURN_IF_TOO_EARLY
	SAVE_SCRATCH
	LOAD_STACK 1f
	cmp \mark, (%r10, %r9)
	jne 2f
	mov 8(\mark), %r9
	cmp %r9, (%r10)
	jne 5f
	movq $-1, (%r10)
	add $8, %r10
	mov %r10, SOFT_TOP(%r11)
1:	RESTORE_SCRATCH
	ret
2:	RESTORE_SCRATCH
3:	CALL_SLOW_PATH shstk_soft_exit_slow, \mark
6:	jnz 4f
	ret
	/* Stop here, so that the core shows no frame of ours but this one. */
4:	mov $SYS_gettid, %eax
	syscall
	mov %eax, %edi
	mov $SIGNAL_ABORT, %esi
	mov $SYS_tkill, %eax
	syscall
	jmp 3b
	/* The return address is wrong. Step past the function's frame before calling anything. */
5:	RESTORE_SCRATCH
	sub $EVIDENCE_BYTES - 8, %rsp
	.cfi_adjust_cfa_offset EVIDENCE_BYTES - 8
	pushq EVIDENCE_BYTES - 8(%rsp)
	.cfi_adjust_cfa_offset 8
	mov \mark, -16(%rsp)
.ifc \mark, %rsp
	addq $EVIDENCE_BYTES, -16(%rsp)
.endif
	call *shstk_soft_exit_slow@GOTPCREL(%rip)
	lea EVIDENCE_BYTES(%rsp), %rsp
	.cfi_adjust_cfa_offset -EVIDENCE_BYTES
	jmp 6b
END \exit
.Lend:

	NOTE NOTE_HOOKS, 12
.Ldescriptor:
	.long .Lenter - .Ldescriptor, .Lexit - .Ldescriptor, .Lend - .Ldescriptor
.endm

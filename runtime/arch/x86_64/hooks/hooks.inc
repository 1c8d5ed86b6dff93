/* The fast paths of the software shadow stack. stacks/soft.h gives the order of their writes.
 *
 * Hooks are linked into each module, hidden: through a lazily bound PLT entry they would lose r10.
 * They change nothing but the flags. What they must save goes in the red zone, which signals leave
 * alone: at its far end, for a function that has just run its epilogue has left its locals there,
 * and they are evidence of a buffer overflow.
 *
 * `mark` is a register that points 8 bytes below the instrumented function's return slot. */
#include <sys/syscall.h>

#include "runtime/arch/x86_64/asm.inc"
#include "runtime/arch/hook_block.inc"

#define SIGNAL_ABORT 6
#define POP_R10 0x5a41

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

.macro CALL_SLOW_PATH hook, mark, far
.ifc \mark, %rsp
	call *shstk_soft_\hook\()_by_\far\()sp@GOTPCREL(%rip)
.endif
.ifc \mark, %rbp
	call *shstk_soft_\hook\()_by_fp@GOTPCREL(%rip)
.endif
.ifc \mark, marker
	call *shstk_soft_\hook\()_by_\far\()marker@GOTPCREL(%rip)
.endif
.endm

/* Raises SIGABRT from here, so that the core shows no frame of ours but the hook's. The unwind rules
 * lead to the function's own values of the registers that this takes. */
.macro ABORT
.irp name, rax, rcx, rdx, rsi, rdi, r11
	PUSH_CFI %\name
	.cfi_rel_offset %\name, 0
.endr
	mov $SYS_gettid, %eax
	syscall
	mov %eax, %edi
	mov $SIGNAL_ABORT, %esi
	mov $SYS_tkill, %eax
	syscall
.irp name, r11, rdi, rsi, rdx, rcx, rax
	POP_CFI %\name
	.cfi_restore %\name
.endr
.endm

.macro RETURN_IF_TOO_EARLY
#ifdef WAIT_FOR_CONSTRUCTORS
	cmpb $0, constructing(%rip)
	jne .Lin_time\@
	ret
.Lin_time\@:
#endif
.endm

/* What an exit hook does where it cannot pop. At 2 the newest entry is another slot's, and at 5 the
 * return address is wrong. Then it steps past the function's frame before it calls anything. */
.macro SLOW_EXITS mark
2:	RESTORE_SCRATCH
3:	CALL_SLOW_PATH exit, \mark
	jz 4f
	ABORT
	jmp 3b
4:	ret
5:	RESTORE_SCRATCH
	sub $SPARED_FRAME_BYTES - 8, %rsp
	.cfi_adjust_cfa_offset SPARED_FRAME_BYTES - 8
	pushq SPARED_FRAME_BYTES - 8(%rsp)
	.cfi_adjust_cfa_offset 8
6:	CALL_SLOW_PATH exit, \mark, far_
	jz 7f
	ABORT
	jmp 6b
7:	add $SPARED_FRAME_BYTES, %rsp
	.cfi_adjust_cfa_offset -SPARED_FRAME_BYTES
	ret
.endm

/* Defines a function of this name, which lets the hooks start once constructors do. */
.macro START_WITH_CONSTRUCTORS name
	.text
FUNCTION \name
	movb $1, constructing(%rip)
	ret
END \name
	RUN_AS_FIRST_CONSTRUCTOR \name
.endm

.macro HOOKS enter, exit, mark
	OPEN_BLOCK

HOOK \enter
.Lenter:
	_CET_ENDBR	/* GCC calls it through the GOT, unless the linker makes that direct */
	RETURN_IF_TOO_EARLY
	SAVE_SCRATCH
.ifc \mark, %rsp
	mov (%rsp), %r11
	movzwl (%r11), %r11d
	.p2align 5, , 8	/* some processors are slow at a branch that crosses such a boundary */
	cmp $POP_R10, %r11d	/* a nested function has pushed its static chain */
	je 1f
.else
	/* Clang calls this from a naked function too, which has no frame and no exit hook. In any other,
	 * the frame pointer is not far above, at a multiple of 16 bytes from where the call was made. */
	lea -8(%rbp), %r11
	sub %rsp, %r11
	test $~0x7ffffff0, %r11
	jnz 2f
.endif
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
2:	RESTORE_SCRATCH
	ret
1:	RESTORE_SCRATCH
	CALL_SLOW_PATH enter, \mark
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
	SLOW_EXITS \mark
END \exit

	CLOSE_BLOCK
.endm

/* What a gate calls: where it cannot finish, and where it seldom runs. A no-op after each call tells
 * where the function's slot is. stacks/soft.h gives the order of the writes.
 *
 * Hooks are linked into each module, hidden: through a lazily bound PLT entry they would lose r10.
 * They change nothing but the flags. What they must save goes in the red zone, which signals leave
 * alone: at its far end, for a function that has just run its epilogue has left its locals there,
 * and they are evidence of a buffer overflow.
 *
 * The file that includes this defines the macro LEARN_OFFSET. That sets shstk_soft_offset and leaves
 * it in %r11, or else jumps to its argument. */
#include <sys/syscall.h>

#include "runtime/lib/arch/x86_64/asm.inc"
#include "runtime/lib/arch/hook_block.inc"

#define SIGNAL_ABORT 6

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

.macro LOAD_SLOT
	mov (%rsp), %r10
	lea 8(%rsp), %r9
	cmpb $SLOT_NOP_FP, 3(%r10)
	cmove %rbp, %r9
	movslq 4(%r10), %r10
	add %r10, %r9
.endm

/* Compares the slot of the entry under %r10 with %r9, as SHSTK_SOFT_SLOT reads it. Changes %r11. */
.macro COMPARE_SLOT
	mov -8(%r10), %r11
	lea 4(,%r11,4), %r11
	shr $3, %r11
	add %r11, %r11
	cmp %r9, %r11
.endm

/* Calls a slow path until it lets the function return. SIGABRT is raised from here, so that the core
 * shows no frame of ours but the hook's. The unwind rules lead to the function's own values of the
 * registers that this takes. */
.macro POP_OR_ABORT slow_path
	jmp .Lask\@
.Labort\@:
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
.Lask\@:
	call *\slow_path@GOTPCREL(%rip)
	jnz .Labort\@
.endm

	OPEN_BLOCK

HOOK shstk_hook_enter, HOOKS_ENTRY
.Lenter:
	SAVE_SCRATCH
	mov shstk_soft_offset(%rip), %r11
	test %r11, %r11
	jnz 1f
	LEARN_OFFSET 2f
1:	LOAD_SLOT
	mov %fs:(%r11), %r10
	test $SOFT_PAGE_BYTES - 1, %r10d
	jz 3f
	cmp %r9, -8(%r10)
	jle 3f
	addq $16, %fs:(%r11)
	mov (%r9), %r11
	mov %r11, (%r10)
	mov %r9, 8(%r10)
2:	RESTORE_SCRATCH
	ret
3:	RESTORE_SCRATCH
	call *shstk_soft_push@GOTPCREL(%rip)
	ret
END shstk_hook_enter

HOOK shstk_hook_exit, 1
.Lexit:
	SAVE_SCRATCH
	mov shstk_soft_offset(%rip), %r11
	test %r11, %r11
	jz 1f
	LOAD_SLOT
	mov %fs:(%r11), %r10
	cmp %r9, -8(%r10)
	jne 2f
	mov (%r9), %r9
	cmp %r9, -16(%r10)
	jne 3f
	movq $0, -8(%r10)
	subq $16, %fs:(%r11)
1:	RESTORE_SCRATCH
	ret

	/* Calls that ended unseen may have left their entries over this one's, and if its address is
	 * wrong the frame is evidence all the same. The entry before the first ends the search. */
4:	cmpq $0, -8(%r10)
	je 5f
	sub $16, %r10
2:	COMPARE_SLOT
	jb 4b
	jne 5f
	mov (%r9), %r9
	cmp %r9, -16(%r10)
	jne 3f
5:	RESTORE_SCRATCH
	POP_OR_ABORT shstk_soft_pop
	ret

	/* The return address, in %r9, is wrong. Unless that may be harmless, the hook steps past the
	 * function's frame before any call. */
3:	dec %r9
	shr $56, %r9
	jnz 6f
	LOAD_TLS_OFFSET shstk_soft_stack, %r11
	mov %fs:(%r11), %r11
	test %r11, %r11
	jz 5b
	cmp SOFT_HOME_LOW(%r11), %rsp
	jb 5b
	cmp SOFT_HOME_HIGH(%r11), %rsp
	jae 5b
6:	RESTORE_SCRATCH
	sub $SPARED_FRAME_BYTES - 8, %rsp
	.cfi_adjust_cfa_offset SPARED_FRAME_BYTES - 8
	pushq SPARED_FRAME_BYTES - 8(%rsp)
	.cfi_adjust_cfa_offset 8
	POP_OR_ABORT shstk_soft_pop_from_afar
	add $SPARED_FRAME_BYTES, %rsp
	.cfi_adjust_cfa_offset -SPARED_FRAME_BYTES
	ret
END shstk_hook_exit

	CLOSE_BLOCK
	DEFINE_OFFSET

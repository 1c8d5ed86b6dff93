/* void call_hooks(const struct registers *before, struct registers after[2]): see hooks.c. */
#ifdef __aarch64__

#define GENERAL 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 18, KEPT_BY_CALLS
#define KEPT_BY_CALLS 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29
#define SIZE (30 * 8 + 32 * 16)

/* Loads or stores the general registers at x16, and leaves that past them. */
.macro EACH_GENERAL operation
.irp n, GENERAL
	\operation x\n, [x16], #8
.endr
.endm

.macro EACH_VECTOR operation
.irp n, GENERAL, 16, 17, 30, 31
	\operation q\n, [x16], #16
.endr
.endm

.macro LOAD
	ldr x16, [sp, #16]
	EACH_GENERAL ldr
	ldp x17, x30, [x16], #16
	msr nzcv, x17
	msr fpsr, x30
	EACH_VECTOR ldr
.endm

.macro STORE index
	ldr x16, [sp, #24]
	add x16, x16, #\index * SIZE
	EACH_GENERAL str
	mrs x17, nzcv
	mrs x30, fpsr
	stp x17, x30, [x16], #16
	EACH_VECTOR str
.endm

.macro EACH_KEPT operation
	add x16, sp, #32
.irp n, KEPT_BY_CALLS
	\operation x\n, [x16], #8
.endr
.irp n, 8, 9, 10, 11, 12, 13, 14, 15
	\operation d\n, [x16], #8
.endr
.endm

	.text
	.globl call_hooks
call_hooks:
	stp x29, x30, [sp, #-192]!
	stp x0, x1, [sp, #16]
	EACH_KEPT str
	LOAD
	bl shstk_hook_enter
	movk xzr, #8
	movk xzr, #184
	STORE 0
	LOAD
	bl shstk_hook_exit
	movk xzr, #8
	STORE 1
	EACH_KEPT ldr
	ldp x29, x30, [sp], #192
	ret

#else

#define GENERAL rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
#define EXTENDED 128
#define SIZE (EXTENDED + 2688)

.macro LOAD
	mov before(%rip), %r15
	mov $0xe7, %eax
	xor %edx, %edx
	xrstor64 EXTENDED(%r15)
	offset = 0
.irp name, GENERAL
	mov offset(%r15), %\name
	offset = offset + 8
.endr
.endm

.macro STORE index
	offset = 0
.irp name, GENERAL
	mov %\name, scratch + offset(%rip)
	offset = offset + 8
.endr
	mov after(%rip), %rdi
	add $\index * SIZE, %rdi
	mov $0xe7, %eax
	xor %edx, %edx
	xsave64 EXTENDED(%rdi)
	lea scratch(%rip), %rsi
	mov $15, %ecx
	rep movsq
.endm

/* As a gate calls a hook, in a function that has no frame. */
.macro CALL_HOOK name
	call shstk_hook_\name
	{disp32} nopl 0(%rsp)
.endm

	.text
as_if_instrumented:
	LOAD
	CALL_HOOK enter
	STORE 0
	LOAD
	CALL_HOOK exit
	STORE 1
	fninit
	ret

	.globl call_hooks
call_hooks:
	mov %rdi, before(%rip)
	mov %rsi, after(%rip)
.irp name, rbx, rbp, r12, r13, r14, r15, rax
	push %\name
.endr
	call as_if_instrumented
.irp name, rax, r15, r14, r13, r12, rbp, rbx
	pop %\name
.endr
	ret

	.lcomm before, 8
	.lcomm after, 8
	.lcomm scratch, 120

#endif
	.section .note.GNU-stack, "", @progbits

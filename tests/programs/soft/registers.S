/* void call_hooks(const struct registers *before, struct registers after[2]): see hooks.c. */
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

	.text
as_if_instrumented:
	LOAD
	call __fentry__
	STORE 0
	LOAD
	call __return__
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
	.section .note.GNU-stack, "", @progbits

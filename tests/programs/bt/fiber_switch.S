// A hand-written switch of stacks, as fiber libraries have. With RULES it has unwind rules, which
// like most such rules know nothing of the switch.
#ifdef RULES
#define CFI(...) __VA_ARGS__
#else
#define CFI(...)
#endif

	.text
	.globl switch_stacks, fiber_trampoline
	.type switch_stacks, %function
	.type fiber_trampoline, %function

// void switch_stacks(void **from, void *to)
switch_stacks:
	CFI(.cfi_startproc)
#ifdef __x86_64__
	.irp name, rbp, rbx, r12, r13, r14, r15
	push %\name
	CFI(.cfi_adjust_cfa_offset 8; .cfi_rel_offset \name, 0)
	.endr
	mov %rsp, (%rdi)
	mov %rsi, %rsp
	.irp name, r15, r14, r13, r12, rbx, rbp
	pop %\name
	CFI(.cfi_adjust_cfa_offset -8; .cfi_restore \name)
	.endr
	pop %rcx
	CFI(.cfi_adjust_cfa_offset -8; .cfi_register rip, rcx)
	jmp *%rcx
#else
	sub sp, sp, #112
	CFI(.cfi_adjust_cfa_offset 112)
	stp x19, x20, [sp]
	stp x21, x22, [sp, #16]
	stp x23, x24, [sp, #32]
	stp x25, x26, [sp, #48]
	stp x27, x28, [sp, #64]
	stp x29, x30, [sp, #80]
	CFI(.cfi_rel_offset x29, 80; .cfi_rel_offset x30, 88)
	str x30, [sp, #96]
	mov x2, sp
	str x2, [x0]
	mov sp, x1
	ldp x19, x20, [sp]
	ldp x21, x22, [sp, #16]
	ldp x23, x24, [sp, #32]
	ldp x25, x26, [sp, #48]
	ldp x27, x28, [sp, #64]
	ldp x29, x30, [sp, #80]
	ldr x16, [sp, #96]
	add sp, sp, #112
	CFI(.cfi_adjust_cfa_offset -112; .cfi_restore x29; .cfi_restore x30)
	br x16
#endif
	CFI(.cfi_endproc)
	.size switch_stacks, . - switch_stacks

// Calls a fiber's first function, which is in a register that the switch has loaded.
fiber_trampoline:
#ifdef __x86_64__
	call *%rbx
	ud2
#else
	blr x19
	brk #0
#endif
	.size fiber_trampoline, . - fiber_trampoline

	.section .note.GNU-stack, "", %progbits

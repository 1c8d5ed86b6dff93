// Hand-written frames that mislead unwinders. Each calls the function that is its first argument.
	.text

#define FUNCTION(name) .globl name; .type name, @function; name:
#define END(name) .size name, . - name

#ifdef __aarch64__

FUNCTION(without_rules)
	stp x19, x30, [sp, #-16]!
	sub sp, sp, #32
	blr x0
	add sp, sp, #32
	ldp x19, x30, [sp], #16
	ret
END(without_rules)

// Its rules claim half of the frame that it has.
FUNCTION(with_wrong_rules)
	.cfi_startproc
	str x30, [sp, #-16]!
	.cfi_adjust_cfa_offset 16
	.cfi_offset x30, -16
	stp xzr, xzr, [sp, #-16]!
	blr x0
	add sp, sp, #16
	ldr x30, [sp], #16
	.cfi_adjust_cfa_offset -16
	.cfi_restore x30
	ret
	.cfi_endproc
END(with_wrong_rules)

// Its rules place the frame, but do not admit that x29 is saved and changed.
FUNCTION(borrowing_rbp)
	.cfi_startproc
	stp x29, x30, [sp, #-16]!
	.cfi_adjust_cfa_offset 16
	.cfi_offset x30, -8
	mov x29, #4096
	blr x0
	ldp x29, x30, [sp], #16
	.cfi_adjust_cfa_offset -16
	.cfi_restore x30
	ret
	.cfi_endproc
END(borrowing_rbp)

// Calls on the stack in x1, with rules that know nothing of it.
FUNCTION(on_stack)
	.cfi_startproc
	stp x19, x30, [sp, #-16]!
	.cfi_adjust_cfa_offset 16
	.cfi_offset x30, -8
	mov x19, sp
	mov sp, x1
	blr x0
	mov sp, x19
	ldp x19, x30, [sp], #16
	.cfi_adjust_cfa_offset -16
	.cfi_restore x30
	ret
	.cfi_endproc
END(on_stack)

// Ends with a call of the next function.
FUNCTION(by_empty_call)
	.cfi_startproc
	str x30, [sp, #-16]!
	.cfi_adjust_cfa_offset 16
	.cfi_offset x30, -16
	bl after_empty_call
	.cfi_endproc
END(by_empty_call)
	.type after_empty_call, @function
after_empty_call:
	.cfi_startproc
	str x30, [sp, #-16]!
	.cfi_adjust_cfa_offset 16
	.cfi_offset x30, -16
	blr x0
	udf #0
	.cfi_endproc
END(after_empty_call)

FUNCTION(with_wild_stack_pointer)
	.cfi_startproc
	str x30, [sp, #-16]!
	.cfi_adjust_cfa_offset 16
	.cfi_offset x30, -16
	mov x0, #0x7000
	mov sp, x0
	ldr x30, [sp], #16
	udf #0
	.cfi_endproc
END(with_wild_stack_pointer)

.macro EACH_KEPT operation
	\operation x19, x20, [x0]
	\operation x21, x22, [x0, #16]
	\operation x23, x24, [x0, #32]
	\operation x25, x26, [x0, #48]
	\operation x27, x28, [x0, #64]
	\operation x29, x30, [x0, #80]
.endm

// These two stand in for GCC's built-in functions, and know nothing of shadow stacks.
FUNCTION(bare_setjmp)
	.cfi_startproc
	EACH_KEPT stp
	mov x1, sp
	str x1, [x0, #96]
	mov w0, #0
	ret
	.cfi_endproc
END(bare_setjmp)

FUNCTION(bare_longjmp)
	.cfi_startproc
	EACH_KEPT ldp
	ldr x2, [x0, #96]
	mov sp, x2
	mov w0, w1
	br x30
	.cfi_endproc
END(bare_longjmp)

#else

FUNCTION(without_rules)
	push %rbx
	sub $32, %rsp
	call *%rdi
	add $32, %rsp
	pop %rbx
	ret
END(without_rules)

// Its rules claim that it pushes nothing.
FUNCTION(with_wrong_rules)
	.cfi_startproc
	push $1
	push $2
	push $3
	call *%rdi
	add $24, %rsp
	ret
	.cfi_endproc
END(with_wrong_rules)

// Its rules place the frame, but do not admit that RBP is saved and changed.
FUNCTION(borrowing_rbp)
	.cfi_startproc
	push %rbp
	.cfi_adjust_cfa_offset 8
	mov $4096, %ebp
	call *%rdi
	pop %rbp
	.cfi_adjust_cfa_offset -8
	ret
	.cfi_endproc
END(borrowing_rbp)

// Calls on the stack in RSI, with rules that know nothing of it.
FUNCTION(on_stack)
	.cfi_startproc
	push %rbx
	.cfi_adjust_cfa_offset 8
	mov %rsp, %rbx
	mov %rsi, %rsp
	call *%rdi
	mov %rbx, %rsp
	pop %rbx
	.cfi_adjust_cfa_offset -8
	ret
	.cfi_endproc
END(on_stack)

// Ends with a call of the next function, for which the processor pushes no shadow entry.
FUNCTION(by_empty_call)
	.cfi_startproc
	push %rax
	.cfi_adjust_cfa_offset 8
	call after_empty_call
	.cfi_endproc
END(by_empty_call)
	.type after_empty_call, @function
after_empty_call:
	.cfi_startproc
	push %rax
	.cfi_adjust_cfa_offset 8
	call *%rdi
	ud2
	.cfi_endproc
END(after_empty_call)

FUNCTION(with_wild_stack_pointer)
	.cfi_startproc
	mov $0x7000, %esp
	pop %rax
	ud2
	.cfi_endproc
END(with_wild_stack_pointer)

#endif

	.section .note.GNU-stack, "", @progbits

// Hand-written frames that mislead unwinders. Each calls the function in RDI.
	.text

#define FUNCTION(name) .globl name; .type name, @function; name:
#define END(name) .size name, . - name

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

	.section .note.GNU-stack, "", @progbits

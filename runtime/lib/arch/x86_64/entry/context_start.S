#include "runtime/lib/arch/x86_64/asm.inc"

/* A context's outermost frame. Its function is in %r12 and its successor in %rbx. */
OUTERMOST shstk_context_start
	call *%r12
	mov %rbx, %rdi
	call shstk_context_finish
	ud2
END shstk_context_start

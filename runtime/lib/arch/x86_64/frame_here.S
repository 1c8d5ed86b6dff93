#include "runtime/lib/arch/x86_64/asm.inc"

/* void shstk_arch_frame_here(struct arch_frame *frame): see arch.h. */
FUNCTION shstk_arch_frame_here
	mov (%rsp), %rax
	mov %rax, FRAME_PC(%rdi)
	lea 8(%rsp), %rax
	mov %rax, FRAME_SP(%rdi)
	mov %rbp, FRAME_RBP(%rdi)
	mov %rbx, FRAME_RBX(%rdi)
	ret
END shstk_arch_frame_here

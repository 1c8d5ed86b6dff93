#include "runtime/arch/x86_64/asm.inc"

/* void shstk_walk_from_here(struct walk *walk): see walk.h. */
FUNCTION shstk_walk_from_here
	mov (%rsp), %rax
	mov %rax, WALK_PC(%rdi)
	lea 8(%rsp), %rax
	mov %rax, WALK_SP(%rdi)
	mov %rbx, WALK_RBX(%rdi)
	mov %rbp, WALK_RBP(%rdi)
	movb $0, WALK_EXACT(%rdi)
	and $-4096, %rax
	mov %rax, WALK_READABLE_PAGE(%rdi)
	ret
END shstk_walk_from_here

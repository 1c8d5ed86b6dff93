/* The wrappers that start threads. See flow/threads.c. */
#include "runtime/lib/arch/x86_64/asm.inc"

WRAPPER pthread_create
	lea shstk_thread_start(%rip), %r8
	jmp shstk_pthread_create
END __wrap_pthread_create

WRAPPER thrd_create
	lea shstk_thread_start(%rip), %rcx
	jmp shstk_thrd_create
END __wrap_thrd_create

/* The start routine of every thread that we see start. It jumps to the program's, and so leaves no
 * frame in its traces. */
FUNCTION shstk_thread_start
	READ_SSP %rsi
	PUSH_CFI %rax
	call shstk_thread_begin
	POP_CFI %rdi
	mov %rdx, %rdi
	jmp *%rax
END shstk_thread_start

/* The functions that the runtime wraps. A wrapper is called __wrap_NAME, and reaches the original
 * as __real_NAME, as the linker's --wrap has it. The shared library exports each wrapper as NAME
 * too, and looks the originals up. */
#include "runtime/arch/x86_64/asm.inc"

#define ORIGINALS \
	setjmp, _setjmp, __sigsetjmp, longjmp, _longjmp, siglongjmp, __longjmp_chk, \
	getcontext, setcontext, swapcontext, makecontext, \
	_Fork, clone, pthread_create, thrd_create, \
	sigaction, signal, sysv_signal, sigaltstack, pthread_sigmask, sigprocmask, sigsuspend, \
	execve, execv, execvp, execvpe, execveat, fexecve, posix_spawn, posix_spawnp, system, popen

/* Only the wrappers of a glibc that has these are reached. */
#define LATER_ORIGINALS pidfd_spawn, pidfd_spawnp

#ifdef SHSTK_SHARED

/* struct original in resolve.c, for each, and then a null name. */
	.data
	.p2align 3
	.globl shstk_originals
	.hidden shstk_originals
shstk_originals:
.irp name, ORIGINALS, LATER_ORIGINALS
	.section .rodata.str1.1, "aMS", @progbits, 1
.Lname_\name:
	.asciz "\name"
	.data
	.quad .Lname_\name
.Laddress_\name:
	.quad resolve_first
.endr
	.quad 0, 0

	.text
.irp name, ORIGINALS, LATER_ORIGINALS
FUNCTION __real_\name
	lea .Laddress_\name(%rip), %r11
	jmp *(%r11)
END __real_\name
.endr

/* Another library's constructor has run before ours. Looks all up, and goes on through %r11. */
resolve_first:
	.cfi_startproc
	_CET_ENDBR
.irp saved, %rdi, %rsi, %rdx, %rcx, %r8, %r9, %r11
	STASH \saved
.endr
	call shstk_real_resolve
.irp saved, %r11, %r9, %r8, %rcx, %rdx, %rsi, %rdi
	UNSTASH \saved
.endr
	xor %eax, %eax
	jmp *(%r11)
END resolve_first

#else

/* With --wrap, the linker never asks for these. They let libshstk.a be linked without it. */
.irp name, ORIGINALS
FUNCTION __real_\name
	jmp \name@PLT
END __real_\name
.endr

#endif

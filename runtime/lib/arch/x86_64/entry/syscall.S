/* The wrapper of `syscall`. For all but a few calls it only jumps, and so changes nothing for one
 * that returns twice or on another stack. */
#include <sys/syscall.h>

#include "runtime/lib/arch/x86_64/asm.inc"

WRAPPER syscall
	cmp $SYS_seccomp, %edi
	je shstk_sandbox_enter
	cmp $SYS_prctl, %edi
	je shstk_sandbox_enter
	cmp $SYS_rt_sigprocmask, %edi
	je shstk_bare_sigprocmask
	cmp $SYS_rt_sigaction, %edi
	je shstk_bare_sigaction
	jmp __real_syscall
END __wrap_syscall

/* The wrapper of `syscall`. For all but a few calls it only branches, and so changes nothing for one
 * that returns twice or on another stack. */
#include <sys/syscall.h>

#include "runtime/lib/arch/aarch64/asm.inc"

.macro DIVERT number, function
	cmp w0, #\number
	b.ne 1f
	b \function
1:
.endm

WRAPPER syscall
	DIVERT SYS_seccomp, shstk_sandbox_enter
	DIVERT SYS_prctl, shstk_sandbox_enter
	DIVERT SYS_rt_sigprocmask, shstk_bare_sigprocmask
	DIVERT SYS_rt_sigaction, shstk_bare_sigaction
	b __real_syscall
END __wrap_syscall

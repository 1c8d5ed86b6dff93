/* The wrapper of vfork. See flow/fork.c. */
#include <sys/syscall.h>

#include "runtime/lib/arch/aarch64/asm.inc"

/* The child runs on the parent's stacks, and overwrites whatever lies beyond the caller's frame. So
 * the return address leaves the shadow stack first, and waits in x30. This serves even where glibc
 * enabled the shadow stack, for its vfork leaves a dead entry in the child's traces. */
#ifndef SHSTK_SHARED
	.globl __real_vfork	/* GNU ld 2.40 crashes on a wrapper whose original it has never heard of */
#endif
FLOW_WRAPPER vfork
	OPEN_FRAME 16
	bl shstk_vfork_begin
	CLOSE_FRAME 16
	mov w9, w0
	IF_GCS_IS_OFF 1f
	GCSPOPM
1:	mov x0, #VFORK_FLAGS
	mov x1, #0
	mov x8, #SYS_clone
	svc #0
	cbz x0, 2f
	mov w1, w9
	mov x2, sp
	OPEN_FRAME 16
	bl shstk_vfork_end
	CLOSE_FRAME 16
2:	IF_GCS_IS_OFF 3f
	br x30		/* Compilers put a landing pad after a call that returns twice. */
3:	ret
END __wrap_vfork

/* The wrappers that start threads. See flow/threads.c. */
#include "runtime/lib/arch/aarch64/asm.inc"

WRAPPER pthread_create
	adr x4, shstk_thread_start
	b shstk_pthread_create
END __wrap_pthread_create

WRAPPER thrd_create
	adr x3, shstk_thread_start
	b shstk_thrd_create
END __wrap_thrd_create

/* The start routine of every thread that we see start. It jumps to the program's, and so leaves no
 * frame in its traces. */
FUNCTION shstk_thread_start
	READ_GCSPR x1
	OPEN_FRAME 16
	bl shstk_thread_begin
	CLOSE_FRAME 16
	mov x16, x0
	mov x0, x1
	br x16
END shstk_thread_start

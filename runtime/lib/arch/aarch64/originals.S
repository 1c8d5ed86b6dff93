/* __real_NAME, for each function that the runtime wraps. See sys/wrap.h. */
#include "runtime/lib/arch/aarch64/asm.inc"
#include "runtime/lib/sys/originals.h"

#ifdef SHSTK_SHARED

#include "runtime/lib/sys/originals.inc"

.irp name, SHARED_ORIGINALS
FUNCTION __real_\name
	ADDRESS_OF .Laddress_\name, x16
	ldr x17, [x16]
	br x17
END __real_\name
.endr

/* Another library's constructor has run before ours. Looks all up, and goes on through x16. */
resolve_first:
	.cfi_startproc
	BTI_C
	OPEN_FRAME 96
	stp x0, x1, [sp, #16]
	stp x2, x3, [sp, #32]
	stp x4, x5, [sp, #48]
	stp x6, x7, [sp, #64]
	str x16, [sp, #80]
	ADDRESS_OF shstk_originals, x0
	bl shstk_originals_resolve
	ldp x0, x1, [sp, #16]
	ldp x2, x3, [sp, #32]
	ldp x4, x5, [sp, #48]
	ldp x6, x7, [sp, #64]
	ldr x16, [sp, #80]
	CLOSE_FRAME 96
	ldr x17, [x16]
	br x17
END resolve_first

#else

/* With --wrap, the linker never asks for these. They let libshstk.a be linked without it. */
.irp name, STATIC_ORIGINALS
FUNCTION __real_\name
	b \name
END __real_\name
.endr

#endif

/* __real_NAME, for each function that the runtime wraps. See sys/wrap.h. */
#include "runtime/lib/arch/x86_64/asm.inc"
#include "runtime/lib/sys/originals.h"

#ifdef SHSTK_SHARED

#include "runtime/lib/sys/originals.inc"

.irp name, SHARED_ORIGINALS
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
	PUSH_CFI \saved
.endr
	lea shstk_originals(%rip), %rdi
	call shstk_originals_resolve
.irp saved, %r11, %r9, %r8, %rcx, %rdx, %rsi, %rdi
	POP_CFI \saved
.endr
	xor %eax, %eax
	jmp *(%r11)
END resolve_first

#else

/* With --wrap, the linker never asks for these. They let libshstk.a be linked without it. */
.irp name, STATIC_ORIGINALS
FUNCTION __real_\name
	jmp \name@PLT
END __real_\name
.endr

#endif

/* What the assembly files share. */
#include <cet.h>

#include "runtime/abi/hooks.h"
#include "runtime/lib/arch/x86_64/offsets.h"

	.section .note.GNU-stack, "", @progbits
	.text

.macro BEGIN name, binding=globl
	.\binding \name
	.type \name, @function
	.p2align 4
\name:
	.cfi_startproc
.endm

/* Opens a function that other modules can call. */
.macro EXPORTED name, binding=globl
	BEGIN \name, \binding
	_CET_ENDBR
.endm

.macro FUNCTION name
	.hidden \name
	EXPORTED \name
.endm

/* Opens a function that is jumped to, and has no caller even at its first instruction. */
.macro OUTERMOST name
	.hidden \name
	BEGIN \name
	.cfi_undefined %rip
	_CET_ENDBR
.endm

.macro END name
	.cfi_endproc
	.size \name, . - \name
.endm

#include "runtime/lib/arch/wrapper.inc"

.macro PUSH_CFI what
	push \what
	.cfi_adjust_cfa_offset 8
.endm

.macro POP_CFI what
	pop \what
	.cfi_adjust_cfa_offset -8
.endm

/* Loads the offset of shstk_soft_top or shstk_soft_stack from the thread pointer. */
.macro LOAD_TLS_OFFSET name, to
#if LIBC_HAS_STATIC_TLS
	mov \name@gottpoff(%rip), \to
#else
	mov \name\()_offset@GOTPCREL(%rip), \to
	mov (\to), \to
#endif
.endm

/* Reads the shadow stack pointer, or 0 if there is none. */
.macro READ_SSP to
	xor \to, \to
	rdsspq \to
.endm

/* At a function's entry, reads the pointer that its caller will have when it returns, or 0. */
.macro READ_CALLER_SSP to
	READ_SSP \to
	test \to, \to
	jz .Lread\@
	add $8, \to
.Lread\@:
.endm

/* Pops the shadow stack until its pointer is `target`, unless that is 0 or it is there already.
 * Changes `target`, `scratch` and the flags. */
.macro POP_SHADOW_TO target, scratch
	READ_SSP \scratch
	test \scratch, \scratch
	jz .Lpopped\@
	sub \scratch, \target
	jbe .Lpopped\@
	shr $3, \target
	mov $255, \scratch	/* the most that one INCSSP can pop */
.Lpop\@:
	cmp \scratch, \target
	cmovb \target, \scratch
	incsspq \scratch
	sub \scratch, \target
	jnz .Lpop\@
.Lpopped\@:
.endm

/* Opens an ELF note of ours. The descriptor follows. */
.macro NOTE type, size
	.section .note.shstk, "a", @note
	.p2align 2
	.long 6, \size, \type
	.asciz "shstk"
	.p2align 2
.endm

/* Filling a new shadow stack. Pushing is allowed only for the length of these functions. */
#include <linux/errno.h>
#include <sys/syscall.h>

#include "runtime/lib/arch/aarch64/asm.inc"

.macro SET_STATUS flags
	mov x0, #GCS_SET_STATUS
	mov x1, #\flags
	mov x2, #0
	mov x3, #0
	mov x4, #0
	mov x8, #SYS_prctl
	svc #0
.endm

/* int shstk_arch_turn_on(const uintptr_t *addresses, size_t count): see arch.h. */
FUNCTION shstk_arch_turn_on
	mov x9, x0
	mov x10, x1
	SET_STATUS (GCS_ENABLE | GCS_PUSH)
	cbnz x0, .Lrefused
.Lnext:
	sub x10, x10, #1
	ldr x11, [x9, x10, lsl #3]
	GCSPUSHM(x11)
	cbnz x10, .Lnext
	GCSPUSHM(x30)
	SET_STATUS GCS_ENABLE
	mov w0, #0
	ret
	/* The kernel knows the request, so it is locked off, or has been turned off before. */
.Lrefused:
	cmn x0, #EBUSY
	ccmn x0, #EINVAL, #4, ne
	mov x1, #-EPERM
	csel x0, x1, x0, eq
	ret
END shstk_arch_turn_on

/* bool shstk_arch_move_shadow_stack(uintptr_t end, uintptr_t new_end): see arch.h. */
FUNCTION shstk_arch_move_shadow_stack
	mov x9, x0
	sub x10, x1, #8
	SET_STATUS (GCS_ENABLE | GCS_PUSH)
	cbnz x0, 2f
	READ_GCSPR x11
	GCSSS1(x10)
	GCSSS2(x10)
1:	ldr x12, [x9, #-8]!
	GCSPUSHM(x12)
	cmp x9, x11
	b.hi 1b
	SET_STATUS GCS_ENABLE
	mov w0, #1
	ret
2:	mov w0, #0
	ret
END shstk_arch_move_shadow_stack

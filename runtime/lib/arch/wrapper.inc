/* Opening __wrap_NAME, which takes the place of libc's NAME. See sys/wrap.h. */

.macro OPEN_WRAPPER name
#ifdef SHSTK_SHARED
	EXPORTED __wrap_\name
#else
	EXPORTED __wrap_\name, weak
#endif
.endm

.macro WRAPPER name
#ifdef SHSTK_SHARED
	.globl \name
	.set \name, __wrap_\name
#endif
	OPEN_WRAPPER \name
.endm

.macro FLOW_WRAPPER name
#if defined SHSTK_SHARED && LIBC_HAS_VERSIONS
	.symver __wrap_\name, \name@@SHSTK_0.5
.ifc \name, __longjmp_chk
	.symver __wrap_\name, \name@GLIBC_WITH_CHECKED_JUMP
.else
	.symver __wrap_\name, \name@FIRST_GLIBC
.endif
	OPEN_WRAPPER \name
#else
	WRAPPER \name
#endif
.endm

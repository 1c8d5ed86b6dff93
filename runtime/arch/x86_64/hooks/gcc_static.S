/* GCC's hooks for a static program, whose ifunc resolvers run before there is thread-local storage.
 * These do nothing until constructors start. `pkg-config --static` asks for them by the name
 * shstk_static_hooks, and they then override the weak ones of gcc.S. */
#define WAIT_FOR_CONSTRUCTORS
#include "runtime/arch/x86_64/hooks/hooks.inc"

HOOKS __fentry__, __return__, %rsp

	.text
FUNCTION shstk_static_hooks
	movb $1, constructing(%rip)
	ret
END shstk_static_hooks

	.section .init_array.00000, "aw", @init_array
	.p2align 3
	.quad shstk_static_hooks

	.lcomm constructing, 1

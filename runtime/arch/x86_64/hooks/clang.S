/* With our flags, Clang calls these from inside a function's frame. It is made to keep frame
 * pointers, so the return address is just above where %rbp points. The entry hook is the bare one,
 * which takes no arguments: to load those would destroy a naked function's own. */
#include "runtime/arch/x86_64/hooks/hooks.inc"

HOOKS __cyg_profile_func_enter_bare, __cyg_profile_func_exit, %rbp

/* For objects built with the flags of release 0.1. */
	.weak __cyg_profile_func_enter
	.hidden __cyg_profile_func_enter
	.set __cyg_profile_func_enter, __cyg_profile_func_enter_bare

/* The link asks for the hooks by this name. glibc has empty ones, which mold would prefer. */
	.globl shstk_clang_hooks
	.hidden shstk_clang_hooks
	.set shstk_clang_hooks, .Lenter

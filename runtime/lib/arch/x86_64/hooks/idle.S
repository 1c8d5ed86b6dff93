/* The hooks of a module that has no C library, and so no runtime. Its gates do nothing. */
#include "runtime/lib/arch/x86_64/asm.inc"
#include "runtime/lib/arch/hook_block.inc"

.irp name, shstk_hook_enter, shstk_hook_exit
FUNCTION \name
	ret
END \name
.endr

	DEFINE_OFFSET

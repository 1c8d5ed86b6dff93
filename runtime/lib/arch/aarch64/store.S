#include "runtime/lib/arch/aarch64/asm.inc"

/* void _shstk_debug_recovered(const uint64_t *entry, uint64_t value)
 * Writes to the shadow stack, which must allow that, to finish a return that faulted. The GDB
 * extension knows the runtime by this name. */
EXPORTED _shstk_debug_recovered
	GCSSTR_X1_AT_X0
	GCSB_DSYNC
	ret
END _shstk_debug_recovered

#include "runtime/lib/sys/soft_state.h"

#include "runtime/lib/libc/libc.h"

_Static_assert(NOTE_HOOKS == SHSTK_NOTE_HOOKS, "hooks.h must agree with registry.h");

_Alignas(SOFT_PAGE_BYTES) const struct shstk_soft_entry shstk_soft_no_entries[] = {
    [SOFT_ENTRIES_PER_PAGE - 1] = {SOFT_NO_ADDRESS, SOFT_HIGHEST_SLOT}};

/* On AArch64, musl may start a library's thread-local storage at the thread pointer itself. Gates
 * take an offset of 0 for none, so this word comes first. */
#if !LIBC_HAS_STATIC_TLS
__asm__(".pushsection .tdata, \"awT\"\n.quad 0\n.popsection");
#endif

__thread struct soft_stack *shstk_soft_stack;
__thread struct shstk_soft_entry *shstk_soft_top = SOFT_NO_TOP;

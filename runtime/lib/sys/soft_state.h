/* The two words of thread-local storage that gates and hooks use. runtime/abi/hooks.h declares
 * them. */
#ifndef RUNTIME_LIB_SYS_SOFT_STATE_H
#define RUNTIME_LIB_SYS_SOFT_STATE_H

#include "runtime/abi/hooks.h"

/* The entry that precedes a stack's first has an address that no slot holds by accident, and a slot
 * above any other. */
#define SOFT_NO_ADDRESS UINT64_C(0x9d3f5a17c4e2b860)
#define SOFT_HIGHEST_SLOT (UINT64_C(1) << 61)

#define SOFT_ENTRIES_PER_PAGE (SOFT_PAGE_BYTES / sizeof(struct shstk_soft_entry))

/* shstk_soft_top while the thread is on no stack. Every gate then calls its hook. */
#define SOFT_NO_TOP ((struct shstk_soft_entry *)&shstk_soft_no_entries[SOFT_ENTRIES_PER_PAGE])
extern const struct shstk_soft_entry shstk_soft_no_entries[SOFT_ENTRIES_PER_PAGE]
    __attribute__((visibility("hidden")));

#endif

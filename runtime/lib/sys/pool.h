/* Memory for what there may be much of: software stacks, contexts and the registry's blocks.
 *
 * A process may have only 65,530 mappings by default, so small pieces lie side by side, with guard
 * pages around each batch. All of it is safe in a handler, and calls no library. */
#ifndef RUNTIME_LIB_SYS_POOL_H
#define RUNTIME_LIB_SYS_POOL_H

#include "runtime/lib/sys/system.h"

/* A size is PAGE_BYTES, times a power of this. */
#define POOL_SIZE_STEP 4

/* Memory at a multiple of PAGE_BYTES, which is not zeroed; or null. */
void *shstk_pool_take(size_t size);
void shstk_pool_give(void *memory, size_t size);

#endif

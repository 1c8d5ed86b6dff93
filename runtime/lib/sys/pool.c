#include "runtime/lib/sys/pool.h"

#include <errno.h>
#include <sys/mman.h>

#include "runtime/lib/sys/free_list.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

/* Larger pieces are rare, and have mappings of their own. */
#define POOLED_SIZES 4

/* Each batch adds this fraction to the pool. So mappings are few, and little memory lies idle. */
#define BATCH_DIVISOR 8

/* The link takes the place of any magic number, so that no reader takes a free piece for live. */
#define LINK 0

static struct pool {
  struct free_list free;
  size_t total;
} pools[POOLED_SIZES];

static struct pool *pool_for(size_t size) {
  size_t pooled = PAGE_BYTES;
  for (int i = 0; i < POOLED_SIZES; i++, pooled *= POOL_SIZE_STEP)
    if (size == pooled)
      return &pools[i];
  return NULL;
}

static void *add_batch(struct pool *pool, size_t size) {
  size_t count = __atomic_load_n(&pool->total, __ATOMIC_RELAXED) / BATCH_DIVISOR + 1;
  char *batch = shstk_map_guarded(count * size);
  if (!batch)
    return NULL;
  __atomic_fetch_add(&pool->total, count, __ATOMIC_RELAXED);
  if (size == PAGE_BYTES) /* This is quicker than a fault for each. */
    SYSCALL(SYS_madvise, batch, count * size, MADV_POPULATE_WRITE);
  while (--count > 0)
    free_list_give(&pool->free, batch + count * size, LINK);
  return batch;
}

void *shstk_pool_take(size_t size) {
  struct pool *pool = pool_for(size);
  if (!pool)
    return shstk_map_guarded(size);
  return free_list_take(&pool->free, LINK) ?: add_batch(pool, size);
}

/* The kernel's page size is found by trial: it refuses an address that is not aligned to it. */
static void release_all_but_first_page(char *memory, size_t size) {
  for (size_t page = PAGE_BYTES; page < size; page *= POOL_SIZE_STEP)
    if (SYSCALL(SYS_madvise, memory + page, size - page, MADV_DONTNEED) != -EINVAL ||
        page == LARGEST_PAGE_BYTES)
      return;
}

void shstk_pool_give(void *memory, size_t size) {
  struct pool *pool = pool_for(size);
  if (!pool)
    return shstk_unmap_guarded(memory, size);
  release_all_but_first_page(memory, size);
  free_list_give(&pool->free, memory, LINK);
}

/* The bounds of hardware shadow stacks, which no system call reports. */
#ifndef RUNTIME_LIB_STACKS_REGION_H
#define RUNTIME_LIB_STACKS_REGION_H

#include "runtime/lib/sys/system.h"

/* The bounds of a shadow stack, or 0. They are one word, so that no handler or other thread sees
 * half of a change: the end in units of 8 bytes, above the number of pages less one. */
typedef uint64_t region_t;
#define REGION_PAGE_BITS (64 - ARCH_MAPPED_BITS + 3)
#define REGION_MAX_BYTES (PAGE_BYTES << REGION_PAGE_BITS)

static inline region_t region_make(uintptr_t start, uintptr_t end) {
  uintptr_t size = page_up(end) - start;
  if (size > REGION_MAX_BYTES)
    size = REGION_MAX_BYTES;
  return end / 8 << REGION_PAGE_BITS | (size / PAGE_BYTES - 1);
}

/* Where the pointer of the empty stack is. It may be in mid-page. */
static inline uintptr_t region_end(region_t region) {
  return (region >> REGION_PAGE_BITS) * 8;
}

static inline uintptr_t region_mapped_size(region_t region) {
  return ((region & ((1 << REGION_PAGE_BITS) - 1)) + 1) * PAGE_BYTES;
}

static inline uintptr_t region_start(region_t region) {
  return page_up(region_end(region)) - region_mapped_size(region);
}

static inline bool region_holds(region_t region, uintptr_t shadow_sp) {
  return region_end(region) - shadow_sp <= region_mapped_size(region);
}

/* Finds the region that the thread is on, caches it and registers the thread. Returns 0 if /proc
 * cannot tell. Safe in a handler. */
region_t shstk_region_discover(uintptr_t shadow_sp);

/* Only looks among those that are known, with no system call. */
region_t shstk_region_known(uintptr_t shadow_sp);

/* As shstk_region_discover, for a region that the kernel has just made, and that is known to end at
 * `end`. */
void shstk_region_note_new(uintptr_t end);

/* The same as shstk_region_discover, if the cache does not have it. */
region_t shstk_region_current(void);

/* Maps a shadow stack with a restore token at its end. Returns 0 if there is no memory. */
region_t shstk_region_map(size_t size);
void shstk_region_unmap(region_t region);

/* How many addresses are left free above a new shadow stack, for the program's mappings. */
#define SPACER_BYTES ((size_t)64 << 30)

/* Extends the thread's own shadow stack downwards, if the addresses are free and cost nothing. */
void shstk_region_add_reserve(void);
void shstk_region_drop_reserve(void);

#endif

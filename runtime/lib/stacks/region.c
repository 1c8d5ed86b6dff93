#include "runtime/lib/stacks/region.h"

#include <sys/mman.h>

#include "runtime/lib/stacks/thread.h"
#include "runtime/lib/sys/own_maps.h"

#define HUGE_PAGE_BYTES ((uintptr_t)2 << 20)

/* The slowest kernel tick is 10 ms, and a thread that pushed an entry each nanosecond would use
 * 80 MB in that time. */
#define RESERVE_BYTES ((size_t)128 << 20)

/* The regions that other code, such as a fiber library, has switched threads to. When the table
 * is full, the oldest is forgotten. */
#define REMEMBERED 1024
static region_t remembered[REMEMBERED];
static size_t remembered_total;

static size_t remembered_count(void) {
  size_t total = __atomic_load_n(&remembered_total, __ATOMIC_RELAXED);
  return total < REMEMBERED ? total : REMEMBERED;
}

static region_t recall(uintptr_t shadow_sp) {
  for (size_t i = remembered_count(); i-- > 0;) {
    region_t region = __atomic_load_n(&remembered[i], __ATOMIC_RELAXED);
    if (region_holds(region, shadow_sp))
      return region;
  }
  return 0;
}

/* A region was just seen, so whatever overlaps it has been unmapped. */
static void forget_overlapping(region_t fresh) {
  for (size_t i = remembered_count(); i-- > 0;) {
    region_t old = __atomic_load_n(&remembered[i], __ATOMIC_RELAXED);
    if (old && region_start(old) < region_end(fresh) && region_start(fresh) < region_end(old))
      __atomic_store_n(&remembered[i], 0, __ATOMIC_RELAXED);
  }
}

static void remember(region_t region) {
  size_t index = __atomic_fetch_add(&remembered_total, 1, __ATOMIC_RELAXED) % REMEMBERED;
  __atomic_store_n(&remembered[index], region, __ATOMIC_RELAXED);
}

static region_t look_up(uintptr_t address) {
  struct mapping mapping;
  if (shstk_mapping_find(address, &mapping) < 0)
    return 0;
  const uint64_t *end = (const uint64_t *)mapping.end;
  while ((uintptr_t)end > address + 8 && end[-1] == 0)
    end--;
  region_t region = region_make(mapping.start, (uintptr_t)end);
  forget_overlapping(region);
  return region;
}

/* Finds the start without /proc, since a new thread must open no file. The kernel keeps the page
 * below a shadow stack free, so this bisects for the first unmapped page. */
static region_t probe_below(uintptr_t end) {
  const uintptr_t top = page_up(end), page = kernel_page_bytes();
  uintptr_t size = page;
  for (uintptr_t step = REGION_MAX_BYTES / 2; step >= page; step /= 2)
    if (SYSCALL(SYS_msync, top - size - step, size + step, MS_ASYNC) == 0)
      size += step;
  return region_make(top - size, end);
}

/* Some kernels back a new shadow stack with a huge page, of which a few bytes will be used.
 * MADV_COLD on a part splits that page, and the parts that hold only zeros are then freed. */
static void give_back_huge_page(region_t region) {
  uintptr_t size = region_mapped_size(region), start = region_start(region);
  if (size < HUGE_PAGE_BYTES || (start + size) % HUGE_PAGE_BYTES != 0)
    return;
  SYSCALL(SYS_madvise, start, size, MADV_NOHUGEPAGE);
  SYSCALL(SYS_madvise, start + size - HUGE_PAGE_BYTES, PAGE_BYTES, MADV_COLD);
}

void shstk_region_note_new(uintptr_t end) {
  region_t region = probe_below(end);
  forget_overlapping(region);
  give_back_huge_page(region);
  shstk_self.region = shstk_self.own.region = region;
  shstk_thread_register();
}

region_t shstk_region_known(uintptr_t shadow_sp) {
  if (!shstk_self.region || region_holds(shstk_self.region, shadow_sp))
    return shstk_self.region;
  return region_holds(shstk_self.own.region, shadow_sp) ? shstk_self.own.region : recall(shadow_sp);
}

region_t shstk_region_discover(uintptr_t shadow_sp) {
  bool first = !shstk_self.region;
  region_t region = shstk_region_known(shadow_sp);
  if (!region) {
    region = look_up(shadow_sp);
    if (!region)
      return 0;
    if (first)
      shstk_self.own.region = region;
    else
      remember(region);
  }
  shstk_self.region = region;
  if (first)
    shstk_thread_register();
  else
    shstk_thread_publish();
  return region;
}

region_t shstk_region_current(void) {
  uintptr_t shadow_sp = arch_shadow_sp();
  region_t region = shstk_self.region;
  return region_holds(region, shadow_sp) ? region : shstk_region_discover(shadow_sp);
}

region_t shstk_region_map(size_t size) {
  size = size < REGION_MAX_BYTES ? page_up(size) : REGION_MAX_BYTES;
  long start = SYSCALL(SYS_map_shadow_stack, 0, size, ARCH_MAP_SHADOW_STACK_FLAGS);
  if (start < 0)
    return 0;
  region_t region = region_make((uintptr_t)start, (uintptr_t)start + size - ARCH_SHADOW_END_BYTES);
  give_back_huge_page(region);
  return region;
}

void shstk_region_unmap(region_t region) {
  if (region)
    shstk_unmap((void *)region_start(region), region_mapped_size(region));
}

/* Unused memory counts against RLIMIT_AS, RLIMIT_DATA and strict overcommit, and each of those
 * refuses a writable spacer. After mlockall the kernel would fill it, unless it is unlocked. */
static bool unused_memory_is_free(void) {
  void *spacer = shstk_map_with(SPACER_BYTES, PROT_NONE);
  bool is_free = spacer && SYSCALL(SYS_munlock, spacer, SPACER_BYTES) == 0 &&
                 SYSCALL(SYS_mprotect, spacer, SPACER_BYTES, PROT_READ | PROT_WRITE) == 0;
  shstk_unmap(spacer, SPACER_BYTES);
  return is_free;
}

void shstk_region_add_reserve(void) {
  region_t own = shstk_self.own.region;
  uintptr_t start = region_start(own) - RESERVE_BYTES;
  if (!own || region_mapped_size(own) > RESERVE_BYTES || !unused_memory_is_free() ||
      SYSCALL(SYS_map_shadow_stack, start, RESERVE_BYTES, 0) < 0)
    return;
  /* A core that goes to a pipe would have all of its zeros. */
  SYSCALL(SYS_madvise, start, RESERVE_BYTES, MADV_DONTDUMP);
  shstk_self.reserve_bytes = RESERVE_BYTES;
  shstk_self.own.region = region_make(start, region_end(own));
  if (shstk_self.region == own)
    shstk_self.region = shstk_self.own.region;
  shstk_thread_publish();
}

void shstk_region_drop_reserve(void) {
  if (shstk_self.reserve_bytes)
    shstk_unmap((void *)region_start(shstk_self.own.region), shstk_self.reserve_bytes);
  shstk_self.reserve_bytes = 0;
}

#include "coredump/target/extents.h"

#include "common/array.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

bool extents_add(struct extents *extents, struct range range, void *bytes) {
  if (ARRAY_PUSH(extents->items, extents->count, (struct extent){range, bytes}))
    return true;
  free(bytes);
  return false;
}

void extents_sort(struct extents *extents) {
  RANGES_SORT(extents->items, extents->count);
  size_t kept = 0;
  for (size_t i = 0; i < extents->count; i++) {
    bool covered = kept && extents->items[i].range.end <= extents->items[kept - 1].range.end;
    if (covered)
      free(extents->items[i].bytes);
    else
      extents->items[kept++] = extents->items[i];
  }
  extents->count = kept;
}

size_t extents_read(const struct extents *extents, uint64_t address, void *buffer, size_t size) {
  const struct extent *extent = RANGES_FIND(extents->items, extents->count, address);
  if (!extent)
    return 0;
  size = MIN(size, extent->range.end - address);
  memcpy(buffer, extent->bytes + (address - extent->range.start), size);
  return size;
}

void extents_free(struct extents *extents) {
  for (size_t i = 0; i < extents->count; i++)
    free(extents->items[i].bytes);
  free(extents->items);
  *extents = (struct extents){0};
}

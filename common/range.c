#include "common/range.h"

#include <stdlib.h>

static int compare_ranges(const void *left, const void *right) {
  const struct range *a = left, *b = right;
  if (a->start != b->start)
    return a->start < b->start ? -1 : 1;
  return (a->end < b->end) - (a->end > b->end);
}

void ranges_sort(void *items, size_t count, size_t item_size) {
  if (count)
    qsort(items, count, item_size, compare_ranges);
}

void *ranges_find(const void *items, size_t count, size_t item_size, uint64_t address) {
  struct range *last = NULL; // of those that start at or before the address
  for (size_t low = 0, high = count; low < high;) {
    size_t middle = low + (high - low) / 2;
    struct range *item = (void *)((char *)items + middle * item_size);
    if (item->start <= address) {
      last = item;
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return last && address < last->end ? last : NULL;
}

#include "common/array.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

void *array_append(void *items_address, size_t *count, size_t item_size) {
  char *items;
  memcpy(&items, items_address, sizeof items);
  bool full = (*count & (*count - 1)) == 0; // capacities are powers of two
  if (full) {
    items = reallocarray(items, *count ? *count * 2 : 1, item_size);
    if (!items)
      return NULL;
    memcpy(items_address, &items, sizeof items);
  }
  return memset(items + (*count)++ * item_size, 0, item_size);
}

void free_indirect(void *pointer_address) {
  void *pointer;
  memcpy(&pointer, pointer_address, sizeof pointer);
  free(pointer);
}

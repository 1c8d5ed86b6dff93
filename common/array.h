// Growing arrays, and memory that is freed at the end of its scope.
#ifndef COMMON_ARRAY_H
#define COMMON_ARRAY_H

#include <stddef.h>

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

// Adds a zeroed element to `items`, counts it in `count`, and points to it; NULL if memory runs
// out. The capacity follows from the count, so the array must have grown only this way, from NULL.
// Lowering the count is fine.
#define ARRAY_APPEND(items, count)                                                                 \
  ((__typeof__(items))array_append(&(items), &(count), sizeof(__typeof__(*(items)))))

void *array_append(void *items_address, size_t *count, size_t item_size);

// The same, but it stores the last argument in the new element. It is false if memory runs out.
#define ARRAY_PUSH(items, count, ...)                                                              \
  ({                                                                                               \
    __typeof__(*(items)) pushed_ = (__VA_ARGS__), *place_ = ARRAY_APPEND(items, count);            \
    if (place_)                                                                                    \
      *place_ = pushed_;                                                                           \
    place_ != NULL;                                                                                \
  })

// A loop in which `item` points to each element. `items` may be NULL where there are none.
#define ARRAY_FOR_EACH(item, items, count)                                                         \
  for (__typeof__(*(items)) *(item) = (items); (count) && (item) < (items) + (count); (item)++)

// For a local pointer that owns what it points to.
#define AUTO_FREE __attribute__((cleanup(free_indirect)))

void free_indirect(void *pointer_address);

#endif

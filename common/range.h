// Address ranges, and sorted arrays of structs whose first member is one.
#ifndef COMMON_RANGE_H
#define COMMON_RANGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct range {
  uint64_t start;
  uint64_t end; // one past the last byte
};

static inline bool range_holds(struct range range, uint64_t address) {
  return address >= range.start && address < range.end;
}

static inline bool range_overlaps(struct range a, struct range b) {
  return a.start < b.end && b.start < a.end;
}

static inline uint64_t range_size(struct range range) {
  return range.end - range.start;
}

// At most `size` bytes from `start`, and none from `limit` on.
static inline struct range range_up_to(uint64_t start, uint64_t size, uint64_t limit) {
  return (struct range){start, limit - start > size ? start + size : limit};
}

// By start, and the longer first where two start together.
#define RANGES_SORT(items, count) ranges_sort(items, count, sizeof *(items))
void ranges_sort(void *items, size_t count, size_t item_size);

// The item that holds the address, or NULL. No item may lie wholly inside another.
#define RANGES_FIND(items, count, address)                                                         \
  ((__typeof__(items))ranges_find(items, count, sizeof *(items), address))
void *ranges_find(const void *items, size_t count, size_t item_size, uint64_t address);

#endif

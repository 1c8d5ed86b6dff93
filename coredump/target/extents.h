// Copies of pieces of a program's memory.
#ifndef COREDUMP_TARGET_EXTENTS_H
#define COREDUMP_TARGET_EXTENTS_H

#include "common/range.h"

struct extents {
  struct extent {
    struct range range;
    uint8_t *bytes;
  } * items;
  size_t count;
};

// Takes over `bytes`, which came from malloc, whether it succeeds or not.
bool extents_add(struct extents *extents, struct range range, void *bytes);
// Call after adding, before reading.
void extents_sort(struct extents *extents);
// Reads from one extent at most. Returns how many bytes it had.
size_t extents_read(const struct extents *extents, uint64_t address, void *buffer, size_t size);
void extents_free(struct extents *extents);

#endif

// Address ranges, which may overlap or nest, and a search for those that cover an address.
#ifndef SYMBOLIZE_ELF_RANGE_MAP_H
#define SYMBOLIZE_ELF_RANGE_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct range_entry {
  uint64_t start;
  uint64_t end;   // exclusive
  uint64_t reach; // the highest end of this range and all before it
  size_t value;
};

// Starts out zeroed. Add ranges, sort, then search; more may be added before sorting again.
struct range_map {
  struct range_entry *ranges;
  size_t count;
};

// Ignores an empty range. False if memory runs out.
bool range_map_add(struct range_map *map, uint64_t start, uint64_t end, size_t value);
void range_map_sort(struct range_map *map);
void range_map_free(struct range_map *map);

// Of the ranges that cover the address, the one that starts last; of several such, the one with the
// lowest value. NULL if there is none.
const struct range_entry *range_map_find(const struct range_map *map, uint64_t address);

// The next range in that order after `found`, or NULL.
const struct range_entry *range_map_next(const struct range_map *map, uint64_t address,
                                         const struct range_entry *found);

// The first range that starts above the address, or NULL.
const struct range_entry *range_map_above(const struct range_map *map, uint64_t address);

#endif

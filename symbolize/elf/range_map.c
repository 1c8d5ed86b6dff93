#include "symbolize/elf/range_map.h"

#include "common/array.h"

#include <stdlib.h>

enum {
  MOVES_PER_RANGE = 32
};

bool range_map_add(struct range_map *map, uint64_t start, uint64_t end, size_t value) {
  return start >= end ||
         ARRAY_PUSH(map->ranges, map->count, (struct range_entry){start, end, .value = value});
}

// Searches run backwards, so among equal starts the lowest value goes last.
static int compare_ranges(const void *left, const void *right) {
  const struct range_entry *a = left, *b = right;
  if (a->start != b->start)
    return a->start < b->start ? -1 : 1;
  return (a->value < b->value) - (a->value > b->value);
}

// Most maps are small or nearly in order, and then insertion is quicker than qsort. Gives
// up once the moves show that this one is neither.
static bool sort_by_insertion(struct range_entry *ranges, size_t count) {
  size_t moves = 0;
  for (size_t i = 1; i < count; i++) {
    struct range_entry range = ranges[i];
    size_t place = i;
    for (; place > 0 && compare_ranges(&ranges[place - 1], &range) > 0; place--)
      ranges[place] = ranges[place - 1];
    ranges[place] = range;
    moves += i - place;
    if (moves > MOVES_PER_RANGE * i)
      return false;
  }
  return true;
}

void range_map_sort(struct range_map *map) {
  if (!sort_by_insertion(map->ranges, map->count))
    qsort(map->ranges, map->count, sizeof *map->ranges, compare_ranges);
  uint64_t reach = 0;
  for (size_t i = 0; i < map->count; i++) {
    if (map->ranges[i].end > reach)
      reach = map->ranges[i].end;
    map->ranges[i].reach = reach;
  }
}

void range_map_free(struct range_map *map) {
  free(map->ranges);
  *map = (struct range_map){0};
}

static size_t count_starting_by(const struct range_map *map, uint64_t address) {
  size_t low = 0, high = map->count;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    if (map->ranges[middle].start <= address)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static const struct range_entry *search_below(const struct range_map *map, uint64_t address,
                                              size_t index) {
  while (index-- > 0 && map->ranges[index].reach > address)
    if (map->ranges[index].end > address)
      return &map->ranges[index];
  return NULL;
}

const struct range_entry *range_map_find(const struct range_map *map, uint64_t address) {
  return search_below(map, address, count_starting_by(map, address));
}

const struct range_entry *range_map_next(const struct range_map *map, uint64_t address,
                                         const struct range_entry *found) {
  return search_below(map, address, (size_t)(found - map->ranges));
}

const struct range_entry *range_map_above(const struct range_map *map, uint64_t address) {
  size_t index = count_starting_by(map, address);
  return index < map->count ? &map->ranges[index] : NULL;
}

// The names that a JIT compiler has written to /tmp/perf-PID.map, as lines of "START SIZE NAME".
//
// Any process may have written that file, so it counts only if its owner, its time and its
// addresses all fit the target. A line is out of date once a later one overlaps it.
#ifndef COREDUMP_TARGET_PERF_MAP_H
#define COREDUMP_TARGET_PERF_MAP_H

#include "coredump/target/modules.h"

struct perf_entry {
  struct range range;
  const char *name; // or NULL
};

// It starts out zeroed, and is read on first use.
struct perf_map {
  bool is_sought;
  char *text;
  struct perf_entry *entries; // oldest first
  size_t count;
};

// The name of the generated code at this address, or NULL. It lasts until the map is closed.
const char *perf_map_name(struct perf_map *map, struct modules *modules, uint64_t address);
void perf_map_close(struct perf_map *map);

#endif

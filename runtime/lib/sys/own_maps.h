/* This process's mappings, read from /proc with bare system calls and no heap. */
#ifndef RUNTIME_LIB_SYS_OWN_MAPS_H
#define RUNTIME_LIB_SYS_OWN_MAPS_H

#include "common/maps.h"

/* Room for all of a line that comes before its path. */
#define MAPS_FIELDS_BYTES 128

/* Calls `visit` for each mapping in turn, until that returns non-zero. Returns the last result, or
 * the negative errno of /proc. A line is held in `buffer`, and its path is cut off to fit. */
typedef int maps_visitor(const struct maps_line *line, void *argument);
int shstk_own_maps_visit(char *buffer, size_t capacity, maps_visitor *visit, void *argument);

struct mapping {
  uintptr_t start, end;
  bool executable;
};
/* Finds the mapping that holds `address`. Returns 0, -EFAULT if there is none, or another negative
 * errno if /proc cannot be read. */
int shstk_mapping_find(uintptr_t address, struct mapping *mapping);

#endif

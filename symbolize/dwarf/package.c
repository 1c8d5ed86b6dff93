#include "symbolize/dwarf/package.h"

#include <dwarf.h>

// The section that a column stands for; DEBUG_SECTION_COUNT if it is of no use here. Version 2 is
// the GNU extension to DWARF 4.
static enum debug_section column_section(uint64_t version, uint64_t column) {
  switch (column) {
  case DW_SECT_INFO:
    return DEBUG_INFO;
  case DW_SECT_ABBREV:
    return DEBUG_ABBREV;
  case DW_SECT_LINE:
    return DEBUG_LINE;
  case DW_SECT_STR_OFFSETS:
    return DEBUG_STR_OFFSETS;
  case DW_SECT_LOCLISTS:
    return version == 2 ? DEBUG_LOC : DEBUG_LOCLISTS;
  case DW_SECT_RNGLISTS:
    return version == 2 ? DEBUG_SECTION_COUNT : DEBUG_RNGLISTS;
  default:
    return DEBUG_SECTION_COUNT;
  }
}

// The unit's row, counted from 1; or 0.
static uint64_t find_row(struct span ids, struct span rows, uint64_t id) {
  while (ids.size) {
    uint64_t row = span_integer(&rows, 4);
    if (span_integer(&ids, 8) == id && row)
      return row;
  }
  return 0;
}

bool package_select_unit(struct span index, uint64_t id, struct section_set *sections) {
  uint64_t version = span_integer(&index, 4);
  uint64_t row_size = 4 * span_integer(&index, 4);
  uint64_t row_count = span_integer(&index, 4);
  uint64_t slot_count = span_integer(&index, 4);
  struct span ids = span_take(&index, 8 * slot_count);
  uint64_t row = find_row(ids, span_take(&index, 4 * slot_count), id);
  struct span columns = span_take(&index, row_size);
  if ((version != 2 && version != 5) || row == 0 || row > row_count || index.overrun)
    return false;
  struct span offsets = span_slice(index, (row - 1) * row_size, row_size);
  struct span sizes = span_slice(index, (row_count + row - 1) * row_size, row_size);
  while (columns.size) {
    enum debug_section section = column_section(version, span_integer(&columns, 4));
    uint64_t offset = span_integer(&offsets, 4), size = span_integer(&sizes, 4);
    if (section != DEBUG_SECTION_COUNT)
      sections->of[section] = span_slice(sections->of[section], offset, size);
  }
  sections->of[DEBUG_TYPES] = (struct span){0}; // these have an index of their own
  return !offsets.overrun && !sizes.overrun;
}

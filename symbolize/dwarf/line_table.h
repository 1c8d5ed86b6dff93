// From addresses to lines, within one unit.
//
// libdw's table merges all sequences by address, so the rows of a discarded function, which start
// at 0, land among those of real code. Building it also takes longer than all the rest of a lookup.
#ifndef SYMBOLIZE_DWARF_LINE_TABLE_H
#define SYMBOLIZE_DWARF_LINE_TABLE_H

#include "symbolize/dwarf/line_header.h"

struct line_row {
  uint64_t address;
  uint32_t file;
  uint32_t line;
};

// Rows are not stored. The table keeps checkpoints of the line program's state, and a search runs
// the program on from one: that is quicker than the cache misses of a search among all rows.
// Starts out zeroed.
struct line_table {
  const struct line_header *header;
  struct line_checkpoint *checkpoints;
  size_t checkpoint_count;
  struct line_sequence *sequences;
  size_t sequence_count;
  struct range_map ranges; // of the sequences
};

// Keeps the sequences that lie in the binary's code. False if the program is corrupt; the sequences
// before the fault are still there. The header must outlive the table.
bool line_table_read(struct line_table *table, const struct line_header *header,
                     const struct binary *binary);
void line_table_free(struct line_table *table);

// The last row at or before the address in its sequence.
bool line_table_find(const struct line_table *table, uint64_t address, struct line_row *row);

#endif

// The header of a unit's line program: how to run the program, and the names of its files.
#ifndef SYMBOLIZE_DWARF_LINE_HEADER_H
#define SYMBOLIZE_DWARF_LINE_HEADER_H

#include "common/pool.h"
#include "symbolize/dwarf/sections.h"

struct line_file {
  const char *name;
  uint64_t directory;
  const char *path; // made on first use
};

struct line_header {
  struct span program;
  struct span operand_counts; // of each standard opcode, from 1
  uint8_t instruction_size;
  int8_t line_base;
  uint8_t line_range; // never 0
  uint8_t opcode_base;
  struct line_file *directories; // the first is where the unit was compiled
  size_t directory_count;
  struct line_file *files;
  size_t file_count;
};

// Reads DWARF 2 to 5. The directory is the unit's DW_AT_comp_dir, or NULL. Free the header even if
// this fails.
bool line_header_read(struct line_header *header, const struct section_set *sections,
                      uint64_t offset, const char *directory);
void line_header_free(struct line_header *header);

// The path of a file, by the number that a row or DW_AT_call_file gives; or NULL.
const char *line_header_path(struct line_header *header, struct pool *pool, uint64_t file);

#endif

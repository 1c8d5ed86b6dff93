// The DWARF of one program or library. Each unit is read when an address first falls in it.
#ifndef SYMBOLIZE_DWARF_DEBUG_INFO_H
#define SYMBOLIZE_DWARF_DEBUG_INFO_H

#include "symbolize/dwarf/functions.h"
#include "symbolize/dwarf/line_table.h"
#include "symbolize/find/finder.h"

struct unit {
  struct debug_info *info;
  struct unit *older;
  Dwarf_Die die; // the split unit's, if there is one
  bool is_assembly;
  struct line_header line_header;
  struct line_table lines;
  enum function_search searched;
  struct function_index functions;
};

// The two files may be the same, and must outlive the result. Warns and returns NULL if the DWARF
// cannot be read.
struct debug_info *debug_info_open(struct finder *finder, struct found_file program,
                                   struct found_file debug_file);
void debug_info_close(struct debug_info *info);

// Location lists read as empty until this is called.
void debug_info_load_locations(struct debug_info *info);

// The unit whose code covers the address, or NULL.
struct unit *debug_info_find_unit(struct debug_info *info, uint64_t address);

// The unit that holds a DIE, or NULL.
struct unit *debug_info_unit_of(struct debug_info *info, Dwarf_Die *die);

// The function that covers the address, or NULL. It lasts until the next search.
struct function *unit_find_function(struct unit *unit, uint64_t address,
                                    enum function_search search);

// The path of a file, by the number that a row or DW_AT_call_file gives; or NULL.
const char *unit_file_path(struct unit *unit, uint64_t file);

#endif

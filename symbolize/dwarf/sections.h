// The DWARF sections of one file, unpacked only when they are needed, and libdw's view of them.
//
// libdw is not shown the file itself. It would inflate every section at once, and open the files
// that this one names with no regard for a sysroot or a FIFO.
#ifndef SYMBOLIZE_DWARF_SECTIONS_H
#define SYMBOLIZE_DWARF_SECTIONS_H

#include "symbolize/elf/compression.h"

#include <elfutils/libdw.h>

// Roughly by falling size, which is the best order to unpack them in.
enum debug_section {
  DEBUG_INFO,
  DEBUG_STR,
  DEBUG_LINE,
  DEBUG_ABBREV,
  DEBUG_RANGES,
  DEBUG_RNGLISTS,
  DEBUG_STR_OFFSETS,
  DEBUG_ADDR,
  DEBUG_ARANGES,
  DEBUG_LINE_STR,
  DEBUG_TYPES,
  DEBUG_LOC, // names and lines need none from here on
  DEBUG_LOCLISTS,
  DEBUG_FRAME,
  DEBUG_SECTION_COUNT,
};

struct debug_sections {
  struct packed_section packed[DEBUG_SECTION_COUNT];
  uint16_t machine;
};

// With `split`, takes the sections whose names end in .dwo.
void debug_sections_open(struct debug_sections *sections, const struct binary *binary, bool split);
void debug_sections_close(struct debug_sections *sections);

// Unpacks the sections from `first` to `last`. False if one of them is corrupt.
bool debug_sections_unpack(struct debug_sections *sections, enum debug_section first,
                           enum debug_section last);

// The contents of each section.
struct section_set {
  struct span of[DEBUG_SECTION_COUNT];
  uint16_t machine; // as in e_machine; libdw takes the ABI's default CFI from it
};

struct section_set debug_sections_contents(const struct debug_sections *sections);

// libdw's handle on sections that lie anywhere in memory, and must outlive it.
struct dwarf_view {
  Dwarf *dwarf;
  Elf *elf;
  struct elf_headers *headers;
};

bool dwarf_view_open(struct dwarf_view *view, const struct section_set *set);
void dwarf_view_close(struct dwarf_view *view);

// Writes the sections to a file, as a .dwo.
bool section_set_write_split(const struct section_set *set, int descriptor);

#endif

// Split DWARF: joining a skeleton unit to the rest of it, in a .dwo or .dwp file.
#ifndef SYMBOLIZE_DWARF_SPLIT_H
#define SYMBOLIZE_DWARF_SPLIT_H

#include "symbolize/dwarf/sections.h"
#include "symbolize/find/finder.h"

// Fill in the first four fields, and zero the rest.
struct split_files {
  struct finder *finder;
  struct found_file program;
  struct found_file debug_file;
  const struct section_set *sections; // the debug file's
  bool package_sought;
  struct binary *package;
  struct debug_sections package_sections;
  struct split_link *links;
};

// Gives the DIE of the whole unit, which lasts until the files are closed. Warns if it is missing.
bool split_files_join(struct split_files *files, Dwarf_Die *skeleton, Dwarf_Die *unit);
void split_files_close(struct split_files *files);

#endif

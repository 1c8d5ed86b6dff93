// The index of a .dwp file, in which each section holds the parts of many units.
#ifndef SYMBOLIZE_DWARF_PACKAGE_H
#define SYMBOLIZE_DWARF_PACKAGE_H

#include "symbolize/dwarf/sections.h"

// Narrows each of a package's sections to the part that .debug_cu_index gives for one unit.
bool package_select_unit(struct span index, uint64_t id, struct section_set *sections);

#endif

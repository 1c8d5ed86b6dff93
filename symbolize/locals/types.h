// The types of variables.
#ifndef SYMBOLIZE_LOCALS_TYPES_H
#define SYMBOLIZE_LOCALS_TYPES_H

#include <elfutils/libdw.h>
#include <stdbool.h>

// The DIE's own type, or the one that it modifies. False for void.
bool type_of(Dwarf_Die *die, Dwarf_Die *type);

bool type_has_variable_length(Dwarf_Die *type);

// Whether it is an array or a structure with one. If so, gives the last one's element size, or 0.
bool type_holds_array(Dwarf_Die *type, uint64_t *element_size);

// Spells it much as C does, cutting what does not fit.
void type_format(Dwarf_Die *type, char *text, size_t capacity);

#endif

// Strings and formats that are constants of the program, and how much they make a call write.
#ifndef COREDUMP_BLAME_WRITES_FORMAT_H
#define COREDUMP_BLAME_WRITES_FORMAT_H

#include "coredump/blame/writes/datum.h"
#include "coredump/target/modules.h"

struct literal {
  char text[256];
  bool is_whole;
};

// Empty unless the address is a constant, and lies in a read-only part of a file.
struct literal literal_read(struct modules *modules, struct datum address);

// How many bytes a copy of the string takes, or printf makes of the format. It may be UNBOUNDED.
uint64_t literal_most_written(struct literal literal, bool is_format);

// Moves past the next conversion of a scanf format that takes an argument, and gives the most bytes
// that it stores. False if there is none.
bool format_next_field(const char **rest, uint64_t *most);

#endif

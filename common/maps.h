/* The parser of a line of /proc/PID/maps, for the runtime and the readers alike. It calls nothing,
 * not even libc, so it is async-signal-safe, and maps.c can be compiled into any program. */
#ifndef COMMON_MAPS_H
#define COMMON_MAPS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* START-END PERMISSIONS OFFSET MAJOR:MINOR INODE [PATH] */
struct maps_line {
  uint64_t start, end;
  bool readable, writable, executable, shared;
  uint64_t offset; /* in the file */
  uint64_t major, minor, inode;
  /* A file's path or a name such as "[stack]", as the kernel wrote it: escaped, and perhaps with
   * " (deleted)". It points into the text, and has no zero at its end. Empty if there is none. */
  const char *path;
  size_t path_length;
};

/* Parses `length` bytes, which may end in a newline. Returns false if they are no such line.
 * For the sake of saved copies, any spaces and tabs may part the fields, and a hexadecimal number
 * may have capitals or "0x". Blanks at the end belong to the path. */
bool shstk_maps_parse(const char *text, size_t length, struct maps_line *line);

/* Copies the path as a string, undoing the kernel's escapes. It is cut off to fit `capacity`, which
 * must not be 0; path_length + 1 is always enough. `to` may be the start of the parsed text. */
void shstk_maps_copy_path(const struct maps_line *line, char *to, size_t capacity);

#endif

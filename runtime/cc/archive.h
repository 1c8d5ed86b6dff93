/* The members of a static library, in GNU's format. */
#ifndef RUNTIME_CC_ARCHIVE_H
#define RUNTIME_CC_ARCHIVE_H

#include <stdbool.h>
#include <stddef.h>

struct member {
  const char *name;
  const char *bytes;
  size_t size;
};

/* Maps a file into memory. A file that cannot be read comes back empty. */
struct member archive_map(const char *path);

/* Returns false if the file is no archive, or a broken one. A thin archive's members are mapped
 * too. */
bool archive_list(const struct member *file, struct member **members, size_t *count);

#endif

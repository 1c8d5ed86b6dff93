// A file that appears under its name whole, or not at all.
#ifndef COREDUMP_CLI_WHOLE_FILE_H
#define COREDUMP_CLI_WHOLE_FILE_H

#include "common/error.h"

#include <limits.h>

struct whole_file {
  int fd;
  const char *path;
  char temporary_path[PATH_MAX + 1]; // so that the kernel refuses one that was cut short
  bool has_name;                     // the file system could not make it without one
};

// Refuses a path that leads to the file `keep_fd`, or to anything but a regular file.
bool whole_file_open(struct whole_file *file, const char *path, int keep_fd, struct error *error);
bool whole_file_publish(struct whole_file *file, struct error *error);
// Leaves nothing behind, unless the file was published.
void whole_file_close(struct whole_file *file);

#endif

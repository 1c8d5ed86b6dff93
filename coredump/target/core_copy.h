// Writing a copy of a core, with some words changed and a note that says which.
#ifndef COREDUMP_TARGET_CORE_COPY_H
#define COREDUMP_TARGET_CORE_COPY_H

#include "coredump/target/core.h"

struct core_patch {
  uint64_t file_offset; // in the original
  uint64_t word;
};

// Reads the core again, so its input must not be a pipe. `fd` is an empty regular file. Zero pages
// become holes in it.
bool core_write_copy(const struct core *core, const struct core_patch *patches, size_t patch_count,
                     const char *note_text, int fd, struct error *error);

#endif

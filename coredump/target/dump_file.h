// The file that a target came from, a core or a minidump, as far as a repaired copy needs it.
#ifndef COREDUMP_TARGET_DUMP_FILE_H
#define COREDUMP_TARGET_DUMP_FILE_H

#include "common/error.h"

#include <stdint.h>

struct patch {
  uint64_t file_offset; // in the original
  uint64_t word;
};

struct dump_file {
  const void *context; // NULL for a target that came from no file
  // These say where in the file a word of memory lies, and a register of one of the threads.
  bool (*locate_word)(const void *context, uint64_t address, uint64_t *file_offset);
  uint64_t (*locate_register)(const void *context, size_t thread_index, unsigned number);
  // `fd` is an empty regular file. The copy keeps the description.
  bool (*write_copy)(const void *context, const struct patch *patches, size_t count,
                     const char *description, int fd, struct error *error);
  bool is_spent; // it came through a pipe and was not kept, so no copy can be written
};

// For those who write copies.
bool copy_fail_to_write(struct error *error);
bool copy_write_at(int fd, const void *bytes, size_t size, uint64_t offset, struct error *error);
// `shift` is how far the original's bytes have moved in the copy.
bool copy_apply_patches(int fd, const struct patch *patches, size_t count, uint64_t shift,
                        struct error *error);

#endif

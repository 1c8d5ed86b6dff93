// Everything stays where it was. The new stream, and a longer list of streams, go at the end.
#include "coredump/target/minidump/copy.h"

#include <sys/param.h>

// A truncated dump would take the new bytes for those that it has lost, and an offset has only 32
// bits. So such a copy, and one past 4 GiB, goes without the stream.
static bool add_description(const struct minidump_file *file, const char *description, int fd,
                            struct error *error) {
  struct md_header header = file->header;
  uint64_t directory = roundup(file->bytes.size, sizeof(uint64_t));
  uint64_t entry = directory + file->directory.size, text = entry + sizeof(struct md_stream);
  size_t length = strlen(description);
  if (file->is_cut || text + length > UINT32_MAX || header.stream_count == MAX_STREAMS)
    return true;
  struct md_stream added = {STREAM_REPAIRS, {(uint32_t)length, (uint32_t)text}};
  header.directory = (uint32_t)directory;
  header.stream_count++;
  return copy_write_at(fd, file->directory.bytes, file->directory.size, directory, error) &&
         copy_write_at(fd, &added, sizeof added, entry, error) &&
         copy_write_at(fd, description, length, text, error) &&
         copy_write_at(fd, &header, sizeof header, 0, error);
}

bool minidump_write_copy(const struct minidump_file *file, const struct patch *patches,
                         size_t count, const char *description, int fd, struct error *error) {
  return copy_write_at(fd, file->bytes.bytes, file->bytes.size, 0, error) &&
         copy_apply_patches(fd, patches, count, 0, error) &&
         add_description(file, description, fd, error);
}

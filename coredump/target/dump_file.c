#include "coredump/target/dump_file.h"

#include "common/array.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

bool copy_fail_to_write(struct error *error) {
  return error_set(error, ERROR_SYSTEM, "cannot write the copy: %s; choose a place with more room",
                   strerror(errno));
}

bool copy_write_at(int fd, const void *bytes, size_t size, uint64_t offset, struct error *error) {
  for (size_t done = 0; done < size;) {
    ssize_t count = pwrite(fd, (const char *)bytes + done, size - done, (off_t)(offset + done));
    if (count < 0 && errno != EINTR)
      return copy_fail_to_write(error);
    done += count < 0 ? 0 : (size_t)count;
  }
  return true;
}

bool copy_apply_patches(int fd, const struct patch *patches, size_t count, uint64_t shift,
                        struct error *error) {
  ARRAY_FOR_EACH (patch, patches, count)
    if (!copy_write_at(fd, &patch->word, sizeof patch->word, patch->file_offset + shift, error))
      return false;
  return true;
}
